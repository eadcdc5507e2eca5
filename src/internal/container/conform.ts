/** Whether a value is already what columns would give back, so that an array may carry it as it is. */
import { cached } from "../value/ast.ts"
import { canGenerate, quote } from "../value/codegen.ts"
import { type Layout, memberOf, type Node, type Slot } from "./layout.ts"
import { Program } from "./program.ts"

/** What columns keep as they are, such as instances of classes, is not looked into. */
export const allConform = (layout: Layout, values: ReadonlyArray<unknown>): boolean => checkerOf(layout)(values)

const checkerOf = cached((layout: Layout): (values: ReadonlyArray<unknown>) => boolean => {
  // `every` would pass over the holes of a sparse array.
  if (!canGenerate) return (values) => values.findIndex((value) => !conforms(layout.root, value)) < 0
  const program = new Program()
  program.line("for (let i = 0; i < values.length; i++) {")
  emitCheck(program, layout.root, program.local("values[i]"))
  program.line("} return true;")
  return program.compile("allConform", "values")
})

/** Primitives, tuples and structs of required fields are checked inline, where a number need not be boxed. */
const emitCheck = (program: Program, node: Node, value: string): void => {
  const require = (condition: string): void => program.line(`if (!(${condition})) return false;`)
  if (node._tag === "Int") return require(`Number.isSafeInteger(${value})`)
  if (node._tag === "Number" || node._tag === "String" || node._tag === "Boolean") {
    return require(`typeof ${value} === "${node._tag.toLowerCase()}"`)
  }
  if (node._tag === "Opaque") return
  if (node._tag === "Tuple") {
    require(`Array.isArray(${value}) && ${value}.length === ${node.elements.length}`)
    return node.elements.forEach((element, at) => emitCheck(program, element, program.local(`${value}[${at}]`)))
  }
  if (node._tag !== "Struct" || node.fields.some((field) => field.optional)) {
    return require(`${program.bind(conforms)}(${program.bind(node)}, ${value})`)
  }
  const [at, names] = [program.fresh(), program.bind(node.fields.map(({ name }) => name))]
  require(`typeof ${value} === "object" && ${value} !== null`)
  program.line(`let ${at} = 0; for (const name in ${value}) if (name !== ${names}[${at}++]) return false;`)
  require(`${at} === ${node.fields.length}`)
  for (const field of node.fields) emitCheck(program, field.node, program.local(`${value}[${quote(field.name)}]`))
}

const conforms = (node: Node, value: unknown): boolean => {
  switch (node._tag) {
    case "Int":
      return Number.isSafeInteger(value)
    case "Number":
      return typeof value === "number"
    case "String":
      return typeof value === "string"
    case "Struct":
      return typeof value === "object" && value !== null && hasExactly(node.fields, value as Record<string, unknown>)
    case "Tuple":
      return Array.isArray(value) && hasElements(node.elements, value)
    case "List":
      return Array.isArray(value) && allConform(node.items, value)
    case "Boolean":
      return typeof value === "boolean"
    case "BigInt":
      return typeof value === "bigint"
    case "Date":
      return value instanceof Date
    case "Constant":
      return value === node.value
    case "Literals":
      return node.codes.has(value)
    case "Union": {
      const member = memberOf(node, value)
      return member >= 0 && conforms(node.members[member].root, value)
    }
    case "Opaque":
      return true
  }
}

const hasElements = (elements: ReadonlyArray<Node>, values: ReadonlyArray<unknown>): boolean => {
  if (values.length !== elements.length) return false
  for (let i = 0; i < elements.length; i++) if (!conforms(elements[i], values[i])) return false
  return true
}

/** `for…in` reads fields by position, so this one function stays fast for records of every shape. */
const hasExactly = (fields: ReadonlyArray<Slot>, record: Record<string, unknown>): boolean => {
  let at = 0
  for (const name in record) {
    while (at < fields.length && fields[at].name !== name) if (!fields[at++].optional) return false
    if (at === fields.length) return false
    const field = fields[at++]
    if (!conforms(field.optional ? field.node.members[1].root : field.node, record[name])) return false
  }
  while (at < fields.length) if (!fields[at++].optional) return false
  return true
}
