/** Source text for writing rows inline. */
import { quote } from "../value/index.ts"
import { conformerOf, failMisfit } from "./conform.ts"
import { emitBranches, emitFits, emitHasField, emitPresence, emitRequiredField } from "./emitTests.ts"
import type { Layout, Leaf, Node, OptionalNode, Slot } from "./layout.ts"
import type { Program } from "./program.ts"
import { blankCell } from "./tableWriter.ts"

/** Where a row is being written. */
interface Destination {
  readonly writer: string
  readonly row: string
  /** A statement that throws, for a value that does not fit. */
  readonly fail: string
  /** Nested tables grow inside the loop, so their buffers cannot be hoisted. */
  readonly nested: boolean
}

/** Emits the writing of `record` into a `TableWriter` that has room for `row`. The caller advances its length. */
export const emitWrite = (program: Program, layout: Layout, record: string, writer: string, row: string): void => {
  const fail = `${program.bind(failMisfit)}(${program.bind(layout)}, ${record});`
  emitWriteNode(program, layout.root, record, { writer, row, fail, nested: false })
}

const emitWriteNode = (program: Program, node: Node, value: string, to: Destination): void => {
  if (node._tag !== "Literals") program.line(`if (!(${emitFits(program, node, value)})) ${to.fail}`)
  switch (node._tag) {
    case "Constant":
      return
    case "Tuple":
      return node.elements.forEach((element, at) =>
        emitWriteNode(program, element, program.local(`${value}[${at}]`), to)
      )
    case "Struct":
      program.sample(node.fields)
      return node.fields.forEach((field) => emitWriteField(program, field, value, to))
    case "Optional":
      return emitWriteOptional(program, node, ...emitPresence(node, value), to)
    case "Built":
      return node.parts.forEach((part, at) =>
        emitWriteLeaf(program, part, program.local(`${program.bind(node.split[at])}(${value})`), to)
      )
    default:
      return emitWriteLeaf(program, node, value, to)
  }
}

const emitWriteLeaf = (program: Program, leaf: Leaf, value: string, to: Destination): void => {
  const store = (content: string): void => program.line(`${cell(program, leaf, to)} = ${content};`)
  const nested = (at: number): string => program.hoist(`${to.writer}.nested[${leaf.index}][${at}]`)
  switch (leaf._tag) {
    case "Union":
      return emitBranches(program, leaf, value, to.fail, (member) => {
        store(String(member))
        emitAppend(program, leaf.members[member], value, nested(member), to.fail)
      })
    case "List": {
      const at = program.fresh()
      program.line(`for (let ${at} = 0; ${at} < ${value}.length; ${at}++) {`)
      emitAppend(program, leaf.items, program.local(`${value}[${at}]`), nested(0), to.fail)
      program.line("}")
      return store(`${nested(0)}.length`)
    }
    case "Literals": {
      const code = program.local(`${program.bind(leaf.codes)}.get(${value})`)
      program.line(`if (${code} === undefined) ${to.fail}`)
      return store(code)
    }
    case "Opaque":
      program.line("try {")
      store(`${program.bind(conformerOf(leaf))}(${value})`)
      return program.line(`} catch { ${to.fail} }`)
    case "Date":
      return store(`${value}.getTime()`)
    case "Boolean":
      return store(`${value} ? 1 : 0`)
    default:
      return store(value)
  }
}

const emitWriteField = (program: Program, field: Slot, record: string, to: Destination): void => {
  const read = `${record}[${quote(field.name)}]`
  if (field.optional) return emitWriteOptional(program, field.node, emitHasField(record, field.name), read, to)
  emitWriteNode(program, field.node, emitRequiredField(program, record, field.name, to.fail), to)
}

const emitWriteOptional = (
  program: Program,
  node: OptionalNode,
  isPresent: string,
  inner: string,
  to: Destination
): void => {
  program.line(`if (${isPresent}) { ${cell(program, node.valid, to)} = 1;`)
  emitWriteNode(program, node.inner, program.local(inner), to)
  program.line(`} else { ${cell(program, node.valid, to)} = 0;`)
  for (const leaf of node.leaves) {
    program.line(
      leaf._tag === "List" || leaf._tag === "Union"
        ? `${to.writer}.writeBlank(${program.bind(leaf)}, ${to.row});`
        : `${cell(program, leaf, to)} = ${program.bind(blankCell(leaf))};`
    )
  }
  program.line("}")
}

const emitAppend = (program: Program, layout: Layout, value: string, writer: string, fail: string): void => {
  const row = program.local(`${writer}.length`)
  program.line(`if (${row} >= ${writer}.capacity) ${writer}.reserve(${row} + 1);`)
  emitWriteNode(program, layout.root, value, { writer, row, fail, nested: true })
  program.line(`${writer}.length = ${row} + 1;`)
}

const cell = (program: Program, leaf: Leaf, to: Destination): string => {
  const slot = `${to.writer}.slots[${leaf.index}]`
  return `${to.nested ? slot : program.hoist(slot)}[${to.row}]`
}
