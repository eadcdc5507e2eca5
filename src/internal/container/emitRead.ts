/** Source text for reading rows inline. Each function emits statements, and returns an expression for the value. */
import * as Option from "effect/Option"
import { isInherited, quote, setField } from "../value/index.ts"
import { fieldNode, type Leaf, millisLeaf, type Node, type OptionalNode, type Slot, type UnionLeaf } from "./layout.ts"
import { absences } from "./plainRows.ts"
import type { Program } from "./program.ts"

/** The reading of one node, at a row of a table. */
type Emit = (program: Program, node: Node, table: string, row: string) => string

export const emitRead: Emit = (program, node, table, row) => {
  switch (node._tag) {
    case "Constant":
      return program.bind(node.value)
    case "Tuple":
      return `[${node.elements.map((element) => emitRead(program, element, table, row)).join(", ")}]`
    case "Struct": {
      const record = emitReadFields(program, node.fields, table, row)
      return node.class === undefined ? record : `${program.bind(node.class.make)}(${record})`
    }
    case "Optional":
      return emitOptional(program, node, table, row, program.bind(absences[node.absent]), () => {
        const value = emitRead(program, node.inner, table, row)
        return node.absent === "none" ? `${program.bind(Option.some)}(${value})` : value
      })
    case "Built":
      return `${program.bind(node.build)}(${node.parts.map((part) => emitRead(program, part, table, row)).join(", ")})`
    default:
      return emitReadLeaf(program, node, table, row)
  }
}

const columnPart = (program: Program, table: string, leaf: Leaf, part: string): string =>
  program.hoist(`${table}.columns[${leaf.index}].${part}`)

const isValid = (program: Program, { valid }: OptionalNode, table: string, row: string): string =>
  `${columnPart(program, table, valid, "values")}[${row}] === 1`

const emitOptional = (
  program: Program,
  node: OptionalNode,
  table: string,
  row: string,
  absent: string,
  emitPresent: () => string
): string => {
  const value = program.fresh()
  program.line(`let ${value} = ${absent}; if (${isValid(program, node, table, row)}) {`)
  program.line(`${value} = ${emitPresent()}; }`)
  return value
}

const emitReadFields = (program: Program, fields: ReadonlyArray<Slot>, table: string, row: string): string => {
  const firstOptional = fields.findIndex((field) => field.optional)
  const literal = firstOptional < 0 ? fields : fields.slice(0, firstOptional)
  program.sample(literal)
  const record = program.record(literal.map((field) => [field.name, emitRead(program, field.node, table, row)]))
  for (const field of fields.slice(literal.length)) {
    program.line(field.optional ? `if (${isValid(program, field.node, table, row)}) {` : "{")
    const value = emitRead(program, field.optional ? field.node.inner : field.node, table, row)
    const name = quote(field.name)
    program.line(
      isInherited(field.name)
        ? `${program.bind(setField)}(${record}, ${name}, ${value}); }`
        : `${record}[${name}] = ${value}; }`
    )
  }
  return record
}

/** Reads each member of a union with `emit`. */
const emitMembers = (program: Program, leaf: UnionLeaf, table: string, row: string, emit: Emit): string => {
  const value = program.fresh()
  const position = program.local(`${columnPart(program, table, leaf, "positions")}[${row}]`)
  program.line(`let ${value}; switch (${columnPart(program, table, leaf, "tags")}[${row}]) {`)
  leaf.members.forEach(({ root }, member) => {
    program.line(`${member === leaf.members.length - 1 ? "default" : `case ${member}`}: {`)
    const read = emit(program, root, columnPart(program, table, leaf, `members[${member}]`), position)
    program.line(`${value} = ${read}; break; }`)
  })
  program.line("}")
  return value
}

const emitReadLeaf = (program: Program, leaf: Leaf, table: string, row: string): string => {
  const part = (name: string): string => columnPart(program, table, leaf, name)
  switch (leaf._tag) {
    case "Int":
      // A bare load is a heap number to the interpreter, after which a user's `%` compiles to floating point.
      return `Math.trunc(${part("values")}[${row}])`
    case "Date":
      return `new Date(${part("values")}[${row}])`
    case "Boolean":
      return `(${part("values")}[${row}] === 1)`
    case "String":
    case "Literals":
      return `${part("dictionary")}[${part("codes")}[${row}]]`
    case "List": {
      const [list, item, ends] = [program.local("[]"), program.fresh(), part("ends")]
      program.line(`for (let ${item} = ${row} === 0 ? 0 : ${ends}[${row} - 1]; ${item} < ${ends}[${row}]; ${item}++) {`)
      program.line(`${list}.push(${emitRead(program, leaf.items.root, part("items"), item)}); }`)
      return list
    }
    case "Union":
      return emitMembers(program, leaf, table, row, emitRead)
    default:
      return `${part("values")}[${row}]`
  }
}

/** Whether a field can be read from its own columns. A class may have a getter in place of one that it does not name. */
export const hasColumns = (node: Node, name: string): boolean =>
  node._tag === "Union"
    ? node.members.every(({ root }) => hasColumns(root, name) || (root._tag === "Struct" && root.class === undefined))
    : fieldNode(node, name) !== undefined

/** Reads a field that `hasColumns` with `emit`, and not the row. A member of a union that lacks it gives `undefined`. */
export const fieldReader = (name: string, emit: Emit): Emit => {
  const read: Emit = (program, node, table, row) =>
    node._tag === "Union"
      ? emitMembers(program, node, table, row, read)
      : emit(program, fieldNode(node, name) ?? { _tag: "Constant", value: undefined }, table, row)
  return read
}

/** Reads a number or an instant as milliseconds, without making it. Anything else is read and given to `otherwise`. */
export const millisReader = (otherwise: (value: unknown) => number): Emit => {
  const read: Emit = (program, node, table, row) => {
    const leaf = millisLeaf(node)
    if (leaf !== undefined) return `${columnPart(program, table, leaf, "values")}[${row}]`
    if (node._tag === "Union") return emitMembers(program, node, table, row, read)
    if (node._tag !== "Optional") return `${program.bind(otherwise)}(${emitRead(program, node, table, row)})`
    return emitOptional(program, node, table, row, "NaN", () => read(program, node.inner, table, row))
  }
  return read
}

/**
 * Reads a decimal as `unscaled * 32 + scale`, a duration as its whole milliseconds, an integer as itself, and an absent
 * one as `NaN`. `giveUp` is the statement for one that does not fit.
 */
export const packedReader = (giveUp: string): Emit => {
  const read: Emit = (program, node, table, row) => {
    if (node._tag === "Optional") {
      return emitOptional(program, node, table, row, "NaN", () => read(program, node.inner, table, row))
    }
    if (node._tag === "Int") return `${columnPart(program, table, node, "values")}[${row}]`
    if (node._tag !== "Built") return "NaN"
    const [unscaled, scale] = [node.parts[0], node.parts[2]].map((part) =>
      program.local(`${columnPart(program, table, part, "values")}[${row}]`)
    )
    const isDecimal = node.shape._tag === "Decimal"
    const fits = isDecimal
      ? `Math.abs(${unscaled}) < ${2 ** 47} && ${scale} >= 0 && ${scale} < 32`
      : `Math.abs(${unscaled}) <= ${Number.MAX_SAFE_INTEGER} && ${scale} === 0`
    program.line(`if (!(${fits})) ${giveUp}`)
    return isDecimal ? `${unscaled} * 32 + ${scale}` : unscaled
  }
  return read
}
