/** Source text for reading and writing rows inline. */
import { isInherited, quote } from "../value/codegen.ts"
import { setField } from "../value/plain.ts"
import { type Layout, type Leaf, type MemberTest, type Node, type Slot, type UnionLeaf } from "./layout.ts"
import { failMisfit } from "./plainRows.ts"
import type { Program } from "./program.ts"

/** Emits the reading of a row of a table, and returns an expression for it. */
export const emitRead = (program: Program, node: Node, table: string, row: string): string => {
  switch (node._tag) {
    case "Constant":
      return program.bind(node.value)
    case "Tuple":
      return `[${node.elements.map((element) => emitRead(program, element, table, row)).join(", ")}]`
    case "Struct":
      return emitReadStruct(program, node.fields, table, row)
    default:
      return emitReadLeaf(program, node, table, row)
  }
}

const emitReadStruct = (program: Program, fields: ReadonlyArray<Slot>, table: string, row: string): string => {
  const firstOptional = fields.findIndex((field) => field.optional)
  const literal = firstOptional < 0 ? fields : fields.slice(0, firstOptional)
  program.sample(literal)
  const record = program.record(literal.map((field) => [field.name, emitRead(program, field.node, table, row)]))
  for (const field of fields.slice(literal.length)) {
    program.line(field.optional ? `if (${columnPart(program, table, field.node, "tags")}[${row}] === 1) {` : "{")
    const value = field.optional
      ? emitReadMember(program, field.node, 1, table, row)
      : emitRead(program, field.node, table, row)
    const name = quote(field.name)
    program.line(
      isInherited(field.name)
        ? `${program.bind(setField)}(${record}, ${name}, ${value}); }`
        : `${record}[${name}] = ${value}; }`
    )
  }
  return record
}

const columnPart = (program: Program, table: string, leaf: Leaf, part: string): string =>
  program.hoist(`${table}.columns[${leaf.index}].${part}`)

const emitReadMember = (program: Program, leaf: UnionLeaf, member: number, table: string, row: string): string => {
  const position = program.local(`${columnPart(program, table, leaf, "positions")}[${row}]`)
  return emitRead(program, leaf.members[member].root, columnPart(program, table, leaf, `members[${member}]`), position)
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
    case "Union": {
      const value = program.fresh()
      program.line(`let ${value}; switch (${part("tags")}[${row}]) {`)
      for (let member = 0; member < leaf.members.length; member++) {
        program.line(`case ${member}: {`)
        program.line(`${value} = ${emitReadMember(program, leaf, member, table, row)}; break; }`)
      }
      program.line("}")
      return value
    }
    default:
      return `${part("values")}[${row}]`
  }
}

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
  const require = (condition: string): void => program.line(`if (!(${condition})) ${to.fail}`)
  switch (node._tag) {
    case "Constant":
      return require(`${value} === ${program.bind(node.value)}`)
    case "Tuple":
      require(`Array.isArray(${value}) && ${value}.length === ${node.elements.length}`)
      return node.elements.forEach((element, at) =>
        emitWriteNode(program, element, program.local(`${value}[${at}]`), to)
      )
    case "Struct":
      program.sample(node.fields)
      require(isObject(value))
      return node.fields.forEach((field) => emitWriteField(program, field, value, to))
    case "Union":
      for (const test of node.tests) {
        program.line(`if (${emitTest(program, test, value)}) {`)
        emitWriteMember(program, node, test.member, value, to)
        program.line("} else")
      }
      return program.line(to.fail)
    case "List": {
      require(`Array.isArray(${value})`)
      const [items, at] = [program.hoist(`${to.writer}.nested[${node.index}][0]`), program.fresh()]
      program.line(`for (let ${at} = 0; ${at} < ${value}.length; ${at}++) {`)
      emitAppend(program, node.items, program.local(`${value}[${at}]`), items, to.fail)
      return program.line(`} ${cell(program, node, to)} = ${items}.length;`)
    }
    case "Literals": {
      const code = program.local(`${program.bind(node.codes)}.get(${value})`)
      require(`${code} !== undefined`)
      return program.line(`${cell(program, node, to)} = ${code};`)
    }
    case "Opaque":
      if (node.shape.refusal === undefined) {
        program.line(`try { ${program.bind(node.shape)}.toData(${value}); } catch { ${to.fail} }`)
      }
      return program.line(`${cell(program, node, to)} = ${value};`)
    case "Date":
      require(`${value} instanceof Date`)
      return program.line(`${cell(program, node, to)} = ${value}.getTime();`)
    default:
      require(
        node._tag === "Int" ? `Number.isSafeInteger(${value})` : `typeof ${value} === "${node._tag.toLowerCase()}"`
      )
      return program.line(`${cell(program, node, to)} = ${value}${node._tag === "Boolean" ? " ? 1 : 0" : ""};`)
  }
}

const emitWriteField = (program: Program, field: Slot, record: string, to: Destination): void => {
  const name = quote(field.name)
  const present = isInherited(field.name) ? `Object.hasOwn(${record}, ${name})` : `(${name} in ${record})`
  const value = program.local(`${record}[${name}]`)
  if (field.optional) {
    program.line(`if (${present}) {`)
    emitWriteMember(program, field.node, 1, value, to)
    program.line("} else {")
    emitWriteMember(program, field.node, 0, "undefined", to)
    program.line("}")
  } else {
    program.line(`if (${isInherited(field.name) ? "" : `${value} === undefined && `}!${present}) ${to.fail}`)
    emitWriteNode(program, field.node, value, to)
  }
}

const emitWriteMember = (program: Program, leaf: UnionLeaf, member: number, value: string, to: Destination): void => {
  program.line(`${cell(program, leaf, to)} = ${member};`)
  emitAppend(
    program,
    leaf.members[member],
    value,
    program.hoist(`${to.writer}.nested[${leaf.index}][${member}]`),
    to.fail
  )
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

const isObject = (value: string): string => `typeof ${value} === "object" && ${value} !== null`

const emitTest = (program: Program, test: MemberTest, value: string): string => {
  switch (test._tag) {
    case "Equals":
      return `${value} === ${program.bind(test.value)}`
    case "TypeOf":
      return `typeof ${value} === ${quote(test.type)}`
    case "Date":
      return `${value} instanceof Date`
    case "Array":
      return `Array.isArray(${value})`
    case "Tagged":
      return `${isObject(value)} && ${value}[${quote(test.field)}] === ${program.bind(test.value)}`
    case "Object":
      return isObject(value)
    case "Any":
      return "true"
  }
}
