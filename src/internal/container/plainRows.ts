/** Rows into and out of tables, by walking the layout. This is what runs where code generation is forbidden. */
import * as Option from "effect/Option"
import { type Fields, memberOf, setField } from "../value/index.ts"
import { conformerOf } from "./conform.ts"
import { hasField, type Leaf, type Node, type OptionalNode } from "./layout.ts"
import { type Coded, type Flags, type List, type Numbers, startOf, type Table, type Union } from "./table.ts"
import type { TableWriter } from "./tableWriter.ts"

const isValid = ({ valid }: OptionalNode, table: Table, row: number): boolean =>
  (table.columns[valid.index] as Flags).values[row] === 1

export const absences: Readonly<Record<OptionalNode["absent"], unknown>> = {
  null: null,
  undefined: undefined,
  none: Option.none()
}

export const readNode = (node: Node, table: Table, row: number): unknown => {
  switch (node._tag) {
    case "Constant":
      return node.value
    case "Tuple":
      return node.elements.map((element) => readNode(element, table, row))
    case "Struct": {
      const record: Fields = {}
      for (const field of node.fields) {
        if (!field.optional || isValid(field.node, table, row)) {
          setField(record, field.name, readNode(field.node, table, row))
        }
      }
      return node.class === undefined ? record : node.class.make(record)
    }
    case "Optional": {
      if (!isValid(node, table, row)) return absences[node.absent]
      const value = readNode(node.inner, table, row)
      return node.absent === "none" ? Option.some(value) : value
    }
    case "Built":
      return node.build(...node.parts.map((part) => readLeaf(part, table, row) as never))
    default:
      return readLeaf(node, table, row)
  }
}

const readLeaf = (leaf: Leaf, table: Table, row: number): unknown => {
  const column = table.columns[leaf.index]
  switch (leaf._tag) {
    case "String":
    case "Literals":
      return (column as Coded).dictionary[(column as Coded).codes[row]]
    case "List": {
      const { ends, items } = column as List
      const values: Array<unknown> = []
      for (let item = startOf(ends, row); item < ends[row]; item++) values.push(readNode(leaf.items.root, items, item))
      return values
    }
    case "Union": {
      const { members, positions, tags } = column as Union
      return readNode(leaf.members[tags[row]].root, members[tags[row]], positions[row])
    }
    default: {
      const value = (column as Numbers).values[row]
      return leaf._tag === "Date" ? new Date(value) : leaf._tag === "Boolean" ? value === 1 : value
    }
  }
}

/** Appends a row, or throws `ValueError`. */
export const appendRow = (writer: TableWriter, value: unknown): void =>
  appendConformed(writer, conformerOf(writer.layout.root)(value))

const appendConformed = (writer: TableWriter, value: unknown): void => {
  writer.reserve(writer.length + 1)
  writeNode(writer.layout.root, writer, value)
  writer.length++
}

const writeNode = (node: Node, writer: TableWriter, value: unknown): void => {
  switch (node._tag) {
    case "Constant":
      return
    case "Tuple":
      return node.elements.forEach((element, at) => writeNode(element, writer, (value as Array<unknown>)[at]))
    case "Struct":
      return node.fields.forEach(({ name, node, optional }) => {
        const record = value as Fields
        if (optional) writeOptional(node, writer, hasField(record, name), record[name])
        else writeNode(node, writer, record[name])
      })
    case "Optional": {
      if (node.absent !== "none") return writeOptional(node, writer, value !== absences[node.absent], value)
      const option = value as Option.Option<unknown>
      return writeOptional(node, writer, Option.isSome(option), Option.getOrUndefined(option))
    }
    case "Built":
      return node.parts.forEach((part, at) => writeNode(part, writer, node.split[at](value as never)))
    default:
      writer.slots[node.index][writer.length] = toCell(node, writer, value)
  }
}

const writeOptional = (node: OptionalNode, writer: TableWriter, valid: boolean, value: unknown): void => {
  writer.slots[node.valid.index][writer.length] = valid ? 1 : 0
  if (valid) writeNode(node.inner, writer, value)
  else for (const leaf of node.leaves) writer.writeBlank(leaf, writer.length)
}

/** What a row holds in a leaf's own slot. A list's items and a union's member are appended on the way. */
const toCell = (leaf: Leaf, writer: TableWriter, value: unknown): unknown => {
  const nested = writer.nested[leaf.index]
  switch (leaf._tag) {
    case "Date":
      return (value as Date).getTime()
    case "Literals":
      return leaf.codes.get(value)
    case "List":
      for (const item of value as ReadonlyArray<unknown>) appendConformed(nested[0], item)
      return nested[0].length
    case "Union": {
      const member = memberOf(leaf.shape)(value)
      appendConformed(nested[member], value)
      return member
    }
    default:
      return value
  }
}
