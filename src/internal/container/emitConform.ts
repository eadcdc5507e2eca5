/** The fast paths of the rule in `conform.ts`: noticing that records follow it already, and remaking those that do not. */
import { cached, canGenerate, quote } from "../value/index.ts"
import { conformerOf, failMisfit } from "./conform.ts"
import { emitBranches, emitFits, emitHasField, emitPresence, emitRequiredField } from "./emitTests.ts"
import type { Layout, Node, StructNode } from "./layout.ts"
import { Program } from "./program.ts"
import { perLayout } from "./reuse.ts"

/** The records as their Schema describes them: the same array if they all are already. Throws `ValueError`. */
export const conformed = <A>(layout: Layout, records: ReadonlyArray<A>): ReadonlyArray<A> =>
  allConformOf(layout)(records) ? records : remakerOf(layout)(records) as ReadonlyArray<A>

/** `conformerOf` for a record at a time. */
export const recordConformerOf = perLayout((layout: Layout): (record: unknown) => unknown => {
  const [conforms, conform] = [checkerOf(layout.root), conformerOf(layout.root)]
  return (record) => conforms(record) ? record : conform(record)
})

const allConformOf = perLayout((layout: Layout): (records: ReadonlyArray<unknown>) => boolean => {
  if (!canGenerate) return () => false
  const program = new Program()
  program.line("for (let i = 0; i < records.length; i++) {")
  emitCheck(program, layout.root, program.local("records[i]"))
  program.line("} return true;")
  return program.compile("allConform", "records")
})

/** True only of values that follow the rule, but not of all of them: it leaves codecs and collections to the conformer. */
const checkerOf = cached((node: Node): (value: unknown) => boolean => {
  if (!canGenerate) return () => false
  const program = new Program()
  emitCheck(program, node, "value")
  program.line("return true;")
  return program.compile("conforms", "value")
})

const remakerOf = perLayout((layout: Layout): (records: ReadonlyArray<unknown>) => ReadonlyArray<unknown> => {
  // `map` would pass over the holes of a sparse array.
  if (!canGenerate) return (records) => Array.from(records, conformerOf(layout.root))
  const program = new Program({ returnsRecords: true })
  program.line("const remade = records.slice(); for (let i = 0; i < records.length; i++) {")
  program.line(`remade[i] = ${emitConformed(program, layout, program.local("records[i]")).whole()}; } return remade;`)
  return program.compile("remake", "records")
})

const emitCheck = (program: Program, node: Node, value: string): void => {
  const require = (condition: string): void => program.line(`if (!(${condition})) return false;`)
  const requirePrototype = (type: string): void => require(`Object.getPrototypeOf(${value}) === ${type}.prototype`)
  require(emitFits(program, node, value))
  switch (node._tag) {
    case "Date":
      return requirePrototype("Date")
    case "Tuple":
      node.elements.forEach((element, at) => emitCheck(program, element, program.local(`${value}[${at}]`)))
      return requirePrototype("Array")
    case "List": {
      const at = program.fresh()
      program.line(`for (let ${at} = 0; ${at} < ${value}.length; ${at}++) {`)
      const item = program.local(`${value}[${at}]`)
      require(`${item} !== undefined || ${at} in ${value}`)
      emitCheck(program, node.items.root, item)
      program.line("}")
      return requirePrototype("Array")
    }
    case "Struct":
      emitCheckFields(program, node, value)
      return node.class ? require(`${program.bind(node.class.isExact)}(${value})`) : requirePrototype("Object")
    case "Optional": {
      const [isPresent, inner] = emitPresence(node, value)
      program.line(`if (${isPresent}) {`)
      emitCheck(program, node.inner, program.local(inner))
      return program.line("}")
    }
    case "Union":
      return emitBranches(
        program,
        node,
        value,
        "return false;",
        (at) => emitCheck(program, node.members[at].root, value)
      )
    case "Built":
    case "Opaque":
      if (node.shape._tag === "Collection" || (node._tag === "Opaque" && node.shape._tag !== "Data")) require("false")
  }
}

/** `for…in` reads names by position, so this is fast, and finds fields that are extra or out of order. */
const emitCheckFields = (program: Program, { fields }: StructNode, record: string): void => {
  // An object lists names that are integers first, whatever their order in the Schema.
  const order = Object.keys(Object.fromEntries(fields.map(({ name }) => [name, 0])))
  const [at, names] = [program.fresh(), program.bind(order)]
  const optionalNames = new Set(fields.flatMap(({ name, optional }) => optional ? [name] : []))
  const optional = order.map((name) => optionalNames.has(name))
  const skip = optionalNames.size > 0 ? program.bind(optional) : undefined
  program.line(`let ${at} = 0; for (const name in ${record}) {`)
  if (skip) program.line(`while (${skip}[${at}] === true && name !== ${names}[${at}]) ${at}++;`)
  program.line(`if (name !== ${names}[${at}++]) return false; }`)
  if (skip) program.line(`while (${skip}[${at}] === true) ${at}++;`)
  program.line(`if (${at} !== ${fields.length}) return false;`)
  for (const field of fields) {
    program.line(field.optional ? `if (${emitHasField(record, field.name)}) {` : "{")
    emitCheck(program, field.optional ? field.node.inner : field.node, program.local(`${record}[${quote(field.name)}]`))
    program.line("}")
  }
}

/** A record that has been checked. `whole` emits its making, and is called once at most. */
export interface Conformed {
  whole(): string
  /** The names of its fields' values, if it is a struct of required fields. */
  readonly fields?: ReadonlyMap<string, string>
}

/**
 * Emits the checking of a record, which throws if it does not fit. A struct or a tuple is taken apart and made anew,
 * where V8 can see through both objects, and need allocate neither.
 */
export const emitConformed = (program: Program, layout: Layout, record: string): Conformed => {
  const { root } = layout
  const fail = `${program.bind(failMisfit)}(${program.bind(layout)}, ${record});`
  const part = (node: Node, value: string): string => {
    if ("index" in node && primitives.has(node._tag)) {
      program.line(`if (!(${emitFits(program, node, value)})) ${fail}`)
      return value
    }
    const result = program.fresh()
    program.line(`let ${result} = ${value}; if (!${program.bind(checkerOf(node))}(${value})) {`)
    program.line(`try { ${result} = ${program.bind(conformerOf(node))}(${value}); } catch { ${fail} } }`)
    return result
  }
  const isFlat = root._tag === "Struct" && root.class === undefined && !root.fields.some(({ optional }) => optional)
  if (!isFlat && root._tag !== "Tuple") {
    const whole = part(root, record)
    return { whole: () => whole }
  }
  program.line(`if (!(${emitFits(program, root, record)})) ${fail}`)
  if (root._tag === "Tuple") {
    const elements = root.elements.map((element, at) => part(element, program.local(`${record}[${at}]`)))
    return { whole: () => `[${elements.join(", ")}]` }
  }
  program.sample(root.fields)
  const fields = new Map(
    root.fields.map(({ name, node }) => [name, part(node, emitRequiredField(program, record, name, fail))])
  )
  return { whole: () => program.record([...fields]), fields }
}

const primitives: ReadonlySet<Node["_tag"]> = new Set(["Number", "Int", "Boolean", "BigInt", "String", "Literals"])
