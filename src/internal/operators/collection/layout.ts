/** How records go into a batch and come out. Structs and tuples are taken apart, and each of their leaves has a column. */
import type { Order } from "effect/Order"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { ValueError } from "../../../DataflowError.ts"
import * as Value from "../../../Value.ts"
import { canGenerate, generate, generateOnce, quote, quoteKey } from "../../value/codegen.ts"
import type { Batch, Columns } from "./batch.ts"
import type { AnySchema } from "./update.ts"

export interface Layout extends Columns {
  readonly read: (batch: Batch, row: number) => unknown
  /** Throws `ValueError` for a record that does not fit. */
  readonly write: (batch: Batch, row: number, record: unknown) => void
}

type Part =
  | { readonly _tag: "Number"; readonly path: string; readonly column: number }
  | { readonly _tag: "Other"; readonly path: string; readonly column: number; readonly check: (value: unknown) => void }
  | { readonly _tag: "Struct" | "Tuple"; readonly path: string; readonly parts: ReadonlyArray<readonly [string, Part]> }

/** Past this, a value stays whole, which keeps generated functions small. */
const maxColumns = 64

const misfit = (path: string, expected: string, value: unknown): never => {
  throw new ValueError({ path, reason: `expected ${expected}, got ${value === null ? "null" : typeof value}` })
}

/** The parts that every value of the type has, if it has no others. */
const childrenOf = (ast: AST.AST): ReadonlyArray<readonly [string, AST.AST]> => {
  const children = ast._tag === "Objects" && ast.indexSignatures.length === 0
    ? ast.propertySignatures.map(({ name, type }) => [name, type] as const)
    : ast._tag === "Arrays" && ast.rest.length === 0
    ? ast.elements.map((type, i) => [String(i), type] as const)
    : []
  const plain = children.every(([name, type]) => typeof name === "string" && !AST.isOptional(type))
  return plain ? children as ReadonlyArray<readonly [string, AST.AST]> : []
}

const layOut = (schema: AnySchema): Layout => {
  const orders: Array<Order<unknown>> = []
  let width = 0
  const partOf = (ast: AST.AST, path: string): Part => {
    if (ast._tag === "Number") return { _tag: "Number", path, column: ++width }
    const children = childrenOf(ast)
    if (children.length > 0 && width + orders.length + children.length <= maxColumns) {
      const isTuple = ast._tag === "Arrays"
      const within = (name: string): string => isTuple ? `${path}[${name}]` : path === "" ? name : `${path}.${name}`
      const parts = children.map(([name, type]) => [name, partOf(type, within(name))] as const)
      return { _tag: isTuple ? "Tuple" : "Struct", path, parts }
    }
    const leaf = Schema.make<AnySchema>(ast)
    // An order trusts its values, so they are checked here. Hashing does that for every type.
    const check = ast._tag === "String"
      ? (value: unknown) => typeof value === "string" || misfit(path, "a string", value)
      : Value.hash(leaf)
    return { _tag: "Other", path, column: orders.push(Value.order(leaf)) - 1, check }
  }
  const root = partOf(AST.toType(schema.ast), "")
  return canGenerate
    ? { width, orders, read: generateRead(root), write: generateWrite(root) }
    : {
      width,
      orders,
      read: (batch, row) => readPart(root, batch, row),
      write: (batch, row, record) => writePart(root, batch, row, record)
    }
}

const layouts = new WeakMap<AnySchema, Layout>()

export const layoutOf = (schema: AnySchema): Layout => {
  if (!layouts.has(schema)) layouts.set(schema, layOut(schema))
  return layouts.get(schema)!
}

const readPart = (part: Part, batch: Batch, row: number): unknown => {
  if (part._tag === "Number") return batch.numbers[part.column * batch.capacity + row]
  if (part._tag === "Other") return batch.others[part.column][row]
  const entries = part.parts.map(([name, child]) => [name, readPart(child, batch, row)] as const)
  return part._tag === "Tuple" ? entries.map(([, value]) => value) : Object.fromEntries(entries)
}

const writePart = (part: Part, batch: Batch, row: number, value: unknown): void => {
  if (part._tag === "Number") {
    if (typeof value !== "number") misfit(part.path, "a number", value)
    batch.setNumber(part.column, row, value as number)
  } else if (part._tag === "Other") {
    part.check(value)
    batch.others[part.column][row] = value
  } else {
    if (typeof value !== "object" || value === null) misfit(part.path, `a ${part._tag.toLowerCase()}`, value)
    for (const [name, child] of part.parts) writePart(child, batch, row, (value as Record<string, unknown>)[name])
  }
}

const cell = (part: Extract<Part, { column: number }>): string =>
  part._tag === "Number" ? `numbers[${part.column} * capacity + row]` : `others[${part.column}][row]`

const generateRead = (root: Part): Layout["read"] => {
  const emit = (part: Part): string =>
    "column" in part
      ? cell(part)
      : part._tag === "Tuple"
      ? `[${part.parts.map(([, child]) => emit(child)).join(", ")}]`
      : `{ ${part.parts.map(([name, child]) => `${quoteKey(name)}: ${emit(child)}`).join(", ")} }`
  return generateOnce(`return ({ capacity, numbers, others }, row) => (${emit(root)})`)
}

const generateWrite = (root: Part): Layout["write"] => {
  const checks: Array<unknown> = []
  let locals = 0
  const emit = (part: Part, source: string): string => {
    const value = `v${locals++}`
    const refuse = (expected: string): string => `misfit(${quote(part.path)}, "a ${expected}", ${value});`
    const body = part._tag === "Number"
      ? `if (typeof ${value} !== "number") ${refuse("number")} batch.setNumber(${part.column}, row, ${value});`
      : part._tag === "Other"
      ? `check${checks.push(part.check) - 1}(${value}); batch.${cell(part)} = ${value};`
      : `if (typeof ${value} !== "object" || ${value} === null) ${refuse(part._tag.toLowerCase())}\n`
        + part.parts.map(([name, child]) => emit(child, `${value}[${quote(name)}]`)).join("\n")
    return `const ${value} = ${source}; ${body}`
  }
  const body = `return (batch, row, record) => { ${emit(root, "record")} }`
  return generate(["misfit", ...checks.map((_, i) => `check${i}`)], body, [misfit, ...checks])
}
