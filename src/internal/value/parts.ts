/** The parts of a shape, and searches through them. */
import type { ValueError } from "../../DataflowError.ts"
import { cached } from "./ast.ts"
import { refuse, within } from "./plain.ts"
import type { Shape } from "./shapeTypes.ts"

/** A shape's children, each with the step that a path takes to it, if any. */
export const partsOf = (shape: Shape): ReadonlyArray<readonly [part: Shape, step?: string | number]> => {
  switch (shape._tag) {
    case "Struct":
    case "Class":
      return shape.fields.map((field) => [field.shape, field.name])
    case "Tuple":
      return shape.elements.map((element, at) => [element, at])
    case "List":
    case "Collection":
      return [[shape.item, 0]]
    case "Union":
      return shape.members.map((member) => [member])
    case "Option":
      return [[shape.value]]
    case "Suspend":
      return [[shape.target()]]
    case "Opaque":
      return [[shape.data]]
    default:
      return []
  }
}

/** A generic recursive Schema can unfold for ever, repeating itself; this many parts show all that it holds. */
const maxParts = 5000

type Test = (part: Shape) => boolean

/** A shape and all its parts, outermost first, each with its path. It looks inside only those that it `enters`. */
export const reachableFrom = (root: Shape, enters?: Test): ReadonlyMap<Shape, ReadonlyArray<string | number>> => {
  const paths = new Map<Shape, ReadonlyArray<string | number>>([[root, []]])
  for (const [shape, path] of paths) {
    if (paths.size > maxParts) break
    for (const [part, step] of enters?.(shape) === false ? [] : partsOf(shape)) {
      if (!paths.has(part)) paths.set(part, step === undefined ? path : [...path, step])
    }
  }
  return paths
}

/** The objection to the outermost part that has one, with that part's path. */
export const findObjection = (
  root: Shape,
  objection: (part: Shape) => string | undefined,
  enters?: Test
): ValueError | undefined => {
  for (const [shape, path] of reachableFrom(root, enters)) {
    const reason = objection(shape)
    if (reason !== undefined) return path.reduceRight<unknown>(within, refuse(reason)) as ValueError
  }
  return undefined
}

export const somePart = (root: Shape, test: Test): boolean => [...reachableFrom(root).keys()].some(test)

const refusalOf = cached((shape: Shape) =>
  findObjection(shape, (part) => part._tag === "Opaque" ? part.refusal : undefined)
)

/** Throws `ValueError`, with the path, if some part of the shape has no serialized form. */
export const assertSerializable = (shape: Shape): void => {
  const refusal = refusalOf(shape)
  if (refusal !== undefined) throw refusal
}

/** Whether a shape's values are plain data if those of its parts are. */
export const isPlainNode = (shape: Shape): boolean =>
  shape._tag === "Collection" ? ["Record", "Map", "Set"].includes(shape.type) : plainTags.has(shape._tag)

/** Whether every value of the shape is plain data. It follows no recursion, and says no where there is some. */
export const isPlain: (shape: Shape) => boolean = cached((shape: Shape): boolean =>
  isPlainNode(shape) && partsOf(shape).every(([part]) => isPlain(part))
)

const plainTags: ReadonlySet<Shape["_tag"]> = new Set(
  ["Number", "Boolean", "BigInt", "String", "Bytes", "Date", "Constant", "Struct", "Tuple", "List", "Union", "Data"]
)
