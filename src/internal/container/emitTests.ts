/** Source text that tells what a value is, shared by the code that writes records and the code that checks them. */
import * as Option from "effect/Option"
import { fitsOf, isInherited, memberOf, quote, type Shape } from "../value/index.ts"
import type { Node, OptionalNode, UnionLeaf } from "./layout.ts"
import type { Program } from "./program.ts"

const isObject = (value: string): string => `typeof ${value} === "object" && ${value} !== null`

/** Whether a value fits the outermost level of a node. */
export const emitFits = (program: Program, node: Node, value: string): string => {
  switch (node._tag) {
    case "Constant":
      return `${value} === ${program.bind(node.value)}`
    case "Int":
      return `Number.isSafeInteger(${value})`
    case "Number":
    case "Boolean":
    case "BigInt":
    case "String":
      return `typeof ${value} === "${node._tag.toLowerCase()}"`
    case "Literals":
      return node.values.length <= 4
        ? node.values.map((literal) => `${value} === ${program.bind(literal)}`).join(" || ")
        : `${program.bind(node.codes)}.has(${value})`
    case "Date":
      return `${value} instanceof Date`
    case "Tuple":
      return `Array.isArray(${value}) && ${value}.length === ${node.elements.length}`
    case "List":
      return `Array.isArray(${value})`
    case "Struct":
      return node.class === undefined ? isObject(value) : `${program.bind(node.class.is)}(${value})`
    case "Optional":
      return node.absent === "none" ? `${program.bind(Option.isOption)}(${value})` : "true"
    case "Built":
      return `${program.bind(fitsOf(node.shape))}(${value})`
    case "Overflow":
    case "Opaque":
    case "Union":
      return "true"
  }
}

/** Whether a value that fits an optional node has something in it, and then what. */
export const emitPresence = ({ absent }: OptionalNode, value: string): readonly [test: string, inner: string] =>
  absent === "none" ? [`${value}._tag === "Some"`, `${value}.value`] : [`${value} !== ${absent}`, value]

export const emitHasField = (record: string, name: string): string =>
  isInherited(name) ? `Object.hasOwn(${record}, ${quote(name)})` : `(${quote(name)} in ${record})`

/** Emits a branch for each member of a union, and `fail` for a value that belongs to none. */
export const emitBranches = (
  program: Program,
  leaf: UnionLeaf,
  value: string,
  fail: string,
  emitMember: (member: number) => void
): void => {
  for (const [test, member] of cheapTests(program, leaf, value) ?? generalTests(program, leaf, value, fail)) {
    program.line(`if (${test}) {`)
    emitMember(member)
    program.line("} else")
  }
  program.line(`{ ${fail} }`)
}

type Test = readonly [test: string, member: number]

const generalTests = (program: Program, leaf: UnionLeaf, value: string, fail: string): Array<Test> => {
  const found = program.fresh()
  program.line(`let ${found}; try { ${found} = ${program.bind(memberOf(leaf.shape))}(${value}); } catch { ${fail} }`)
  return leaf.members.map((_, member) => [`${found} === ${member}`, member])
}

/** A struct without a tag takes any object, so it is tried last. */
const cheapOrder: ReadonlyArray<Shape["_tag"]> = [
  "Constant",
  "Number",
  "String",
  "Boolean",
  "BigInt",
  "Date",
  "Tuple",
  "Class",
  "Struct"
]

/** For a union whose members a value's type or its discriminant tells apart. */
const cheapTests = (program: Program, { members, shape }: UnionLeaf, value: string): Array<Test> | undefined => {
  const ranks = shape.members.map(({ _tag }) => cheapOrder.indexOf(_tag))
  const untagged = shape.discriminant === undefined && shape.members.some(({ _tag }) => _tag === "Class")
  if (shape.overlapping || untagged || ranks.includes(-1)) return undefined
  const tests = members.map(({ root }, member): Test => {
    const tag = root._tag === "Struct" ? root.fields.find(({ name }) => name === shape.discriminant) : undefined
    if (tag === undefined) return [emitFits(program, root, value), member]
    return [`${isObject(value)} && ${emitFits(program, tag.node, `${value}[${quote(tag.name)}]`)}`, member]
  })
  return tests.sort((a, b) => ranks[a[1]] - ranks[b[1]])
}

/** Emits the reading of a field that must be there, and returns a name for its value. */
export const emitRequiredField = (program: Program, record: string, name: string, fail: string): string => {
  const value = program.local(`${record}[${quote(name)}]`)
  program.line(`if (${isInherited(name) ? "" : `${value} === undefined && `}!${emitHasField(record, name)}) ${fail}`)
  return value
}
