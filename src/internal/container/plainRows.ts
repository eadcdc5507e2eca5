/**
 * Rows into and out of tables, by walking the layout. This is what runs where code generation is forbidden, and it
 * defines what fits a column: generated code only notices a misfit, and comes here to have it explained.
 */
import { ValueError } from "../../DataflowError.ts"
import { describeValue, isObject, misfit, setField, within } from "../value/plain.ts"
import { Allocator, defaultPolicy, Meter } from "./allocator.ts"
import { hasField, type Layout, type Leaf, memberOf, type Node, type UnionLeaf } from "./layout.ts"
import { type Coded, type List, type Numbers, startOf, type Table, type Union } from "./table.ts"
import { TableWriter } from "./tableWriter.ts"

export const readNode = (node: Node, table: Table, row: number): unknown => {
  switch (node._tag) {
    case "Constant":
      return node.value
    case "Tuple":
      return node.elements.map((element) => readNode(element, table, row))
    case "Struct": {
      const record: Record<string, unknown> = {}
      for (const field of node.fields) {
        if (field.optional && (table.columns[field.node.index] as Union).tags[row] === 0) continue
        setField(record, field.name, readNode(field.node, table, row))
      }
      return record
    }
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

/** Appends a row, or throws `ValueError`, after which the writer must be rewound. */
export const appendRow = (writer: TableWriter, value: unknown): void => {
  writer.reserve(writer.length + 1)
  writeNode(writer.layout.root, writer, value)
  writer.length++
}

/** Throws the error for a record that generated code has refused. */
export const failMisfit = (layout: Layout, record: unknown): never => {
  appendRow(new TableWriter(layout, new Allocator(defaultPolicy, new Meter())), record)
  throw new ValueError({ path: "", reason: "the record changed while it was being written" })
}

const writeNode = (node: Node, writer: TableWriter, value: unknown): void => {
  switch (node._tag) {
    case "Constant":
      if (value !== node.value) throw misfit(describeValue(node.value), value)
      return
    case "Tuple":
      if (!Array.isArray(value) || value.length !== node.elements.length) {
        throw misfit(`a tuple of ${node.elements.length}`, value)
      }
      return node.elements.forEach((element, at) => inside(at, () => writeNode(element, writer, value[at])))
    case "Struct":
      if (!isObject(value)) throw misfit("an object", value)
      for (const field of node.fields) {
        inside(field.name, () => {
          const present = hasField(value, field.name)
          if (field.optional) writeMember(field.node, writer, present ? 1 : 0, present ? value[field.name] : undefined)
          else if (present) writeNode(field.node, writer, value[field.name])
          else throw new ValueError({ path: "", reason: "the field is missing" })
        })
      }
      return
    case "Union": {
      const member = memberOf(node, value)
      if (member < 0) throw misfit("a member of the union", value)
      return writeMember(node, writer, member, value)
    }
    case "List": {
      if (!Array.isArray(value)) throw misfit("an array", value)
      const items = writer.nested[node.index][0]
      for (let at = 0; at < value.length; at++) inside(at, () => appendRow(items, value[at]))
      writer.slots[node.index][writer.length] = items.length
      return
    }
    default:
      writer.slots[node.index][writer.length] = toCell(node, value)
  }
}

const writeMember = (leaf: UnionLeaf, writer: TableWriter, member: number, value: unknown): void => {
  writer.slots[leaf.index][writer.length] = member
  appendRow(writer.nested[leaf.index][member], value)
}

const toCell = (leaf: Exclude<Leaf, { _tag: "List" | "Union" }>, value: unknown): unknown => {
  switch (leaf._tag) {
    case "Int":
      if (Number.isSafeInteger(value)) return value
      throw misfit("an integer of at most 53 bits", value)
    case "Date":
      if (value instanceof Date) return value.getTime()
      throw misfit("a Date", value)
    case "Literals":
      if (leaf.codes.has(value)) return leaf.codes.get(value)
      throw misfit(
        `one of ${leaf.values.slice(0, 8).map(describeValue).join(", ")}${leaf.values.length > 8 ? ", …" : ""}`,
        value
      )
    case "Opaque":
      if (leaf.shape.refusal === undefined) leaf.shape.toData(value)
      return value
    default:
      if (typeof value === leaf._tag.toLowerCase()) return value
      throw misfit(`a ${leaf._tag.toLowerCase()}`, value)
  }
}

const inside = (step: string | number, action: () => void): void => {
  try {
    action()
  } catch (error) {
    throw within(error, step)
  }
}
