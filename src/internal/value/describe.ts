/** Shapes as text. */
import { cached } from "./ast.ts"
import { describeValue } from "./plain.ts"
import type { Class, Collection, Field, List, Opaque, Shape, Suspend } from "./shapeTypes.ts"

type Spell = (shape: Shape) => string

/** How many recursive references a description follows. */
const maxUnfolding = 3

export const describeConstant = (value: unknown): string =>
  typeof value === "string" ? JSON.stringify(value) : describeValue(value)

/** The same text for the same shape on every worker, for fingerprints and messages. */
export const describeShape: Spell = cached((shape: Shape) => describeWithin(shape, []))

const describeWithin = (root: Shape, open: ReadonlyArray<Shape>): string => {
  const describe: Spell = (shape) =>
    structure(shape, describe, (named) => {
      if (named._tag === "Class") return `${named.name} ${fields(named.fields, describe)}`
      if (named._tag === "Opaque") {
        return `Opaque<${named.description}${named.data._tag === "Data" ? "" : ` as ${describe(named.data)}`}>`
      }
      const target = named.target()
      return open.includes(target) || open.length >= maxUnfolding
        ? "recursive"
        : describeWithin(target, [...open, target])
    })
  return describe(root)
}

/** The most types that stored text defines for recursive references. */
const maxDefinitions = 256

/**
 * Text from which `parseStored` can make the shape again: a stored format. A recursive reference is `#0`, and the text
 * goes on ` where #0 = …`. A generic recursive Schema makes new shapes for ever, so its types go by their descriptions.
 */
export const storedTextOf: Spell = cached((shape: Shape): string => {
  const byIdentity = defining(shape, (target) => target)
  return byIdentity.complete ? byIdentity.text : defining(shape, describeShape).text
})

const defining = (root: Shape, keyOf: (target: Shape) => unknown): { text: string; complete: boolean } => {
  const [numbers, targets] = [new Map<unknown, number>(), [] as Array<Shape>]
  const spell: Spell = (shape) =>
    structure(shape, spell, (named) => {
      if (named._tag === "Class") return `class ${JSON.stringify(named.name)} ${fields(named.fields, spell)}`
      if (named._tag === "Opaque") return `Opaque<${JSON.stringify(named.description)} as ${spell(named.data)}>`
      const key = keyOf(named.target())
      if (!numbers.has(key)) numbers.set(key, targets.push(named.target()) - 1)
      return `#${numbers.get(key)}`
    })
  let text = spell(root)
  for (let at = 0; at < targets.length && at < maxDefinitions; at++) text += ` where #${at} = ${spell(targets[at])}`
  return { text, complete: targets.length <= maxDefinitions }
}

let numbered = 0
const numberOf = cached<object, number>(() => numbered++)

/** Text that is the same only for shapes of the same values, within this thread. It follows no recursion. */
export const identityOf: Spell = cached((shape: Shape): string =>
  structure(shape, identityOf, (named) => {
    if (named._tag === "Class") return `#${numberOf(named.make)}`
    const { node } = named
    if (node._tag === "Suspend") return `#${numberOf(node.thunk)}`
    return `#${numberOf(node._tag === "Declaration" && node.typeParameters.length === 0 ? node.run : node)}`
  })
)

const structure = (shape: Shape, spell: Spell, name: (shape: Class | Opaque | Suspend) => string): string => {
  switch (shape._tag) {
    case "Number":
      return shape.integer ? "integer" : "number"
    case "Boolean":
    case "BigInt":
    case "String":
      return shape._tag.toLowerCase()
    case "Bytes":
      return "Uint8Array"
    case "Decimal":
      return "BigDecimal"
    case "Date":
    case "DateTimeUtc":
    case "DateTimeZoned":
    case "Duration":
      return shape._tag
    case "Data":
      return "unknown"
    case "Constant":
      return describeConstant(shape.value)
    case "Option":
      return `Option<${spell(shape.value)}>`
    case "Struct":
      return fields(shape.fields, spell)
    case "Tuple":
      return `[${shape.elements.map(spell).join(", ")}]`
    case "List":
      return list(shape, spell)
    case "Collection":
      return collection(shape, spell)
    case "Union":
      return shape.members.map(spell).join(" | ")
    case "Class":
    case "Opaque":
    case "Suspend":
      return name(shape)
  }
}

const fields = (all: ReadonlyArray<Field>, spell: Spell): string => {
  const field = ({ name, optional, shape }: Field): string =>
    `${/^\w+$/.test(name) ? name : JSON.stringify(name)}${optional ? "?" : ""}: ${spell(shape)}`
  return `{ ${all.map(field).join(", ")} }`
}

const list = ({ item, positions }: List, spell: Spell): string => {
  if (positions === undefined) return `Array<${spell(item)}>`
  const { head, least, rest, tail } = positions
  const elements = head.map((element, at) => spell(element) + (at < least - tail.length ? "" : "?"))
  return `[${[...elements, ...rest === undefined ? [] : [`...${spell(rest)}`], ...tail.map(spell)].join(", ")}]`
}

const collection = ({ item, named, type }: Collection, spell: Spell): string => {
  if (named !== undefined) return `${fields(named.fields, spell).slice(0, -2)}, [string]: ${spell(named.rest)} }`
  const keyed = type === "Record" || type === "Map" || type === "HashMap"
  return `${type}<${(keyed && item._tag === "Tuple" ? item.elements : [item]).map(spell).join(", ")}>`
}
