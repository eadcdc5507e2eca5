/** How records go into a batch and come out. Structs and tuples are taken apart, and each of their leaves has a column. */
import type { Order } from "effect/Order"
import { ValueError } from "../../../DataflowError.ts"
import {
  canGenerate,
  generate,
  generateOnce,
  hasherOf,
  orderOf,
  quote,
  quoteKey,
  type Shape,
  shapeOf
} from "../../value/index.ts"
import type { AnySchema } from "./update.ts"
import type { Columns, UpdateBatch } from "./updateBatch.ts"

type Read = (batch: UpdateBatch, row: number) => unknown
/** Throws `ValueError` for a value that does not fit. */
type Write = (batch: UpdateBatch, row: number, value: unknown) => void

export interface Layout extends Columns {
  readonly read: Read
  readonly write: Write
  /** For records whose key cannot be worked out from them. A checkpoint may read a row after its key's id has gone. */
  readonly readKey: Read | undefined
  readonly writeKey: Write | undefined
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

/** The parts that every value of the shape has, if it has no others. */
const childrenOf = (shape: Shape): ReadonlyArray<readonly [string, Shape]> =>
  shape._tag === "Struct" && !shape.fields.some(({ optional }) => optional)
    ? shape.fields.map((field) => [field.name, field.shape])
    : shape._tag === "Tuple"
    ? shape.elements.map((element, i) => [String(i), element])
    : []

/** With `key`, each row has columns for its key too. */
export const layoutOf = (record: AnySchema, key?: AnySchema): Layout => {
  const orders: Array<Order<unknown>> = []
  let width = 0
  const partOf = (shape: Shape, path: string): Part => {
    if (shape._tag === "Number") return { _tag: "Number", path, column: ++width }
    const children = childrenOf(shape)
    if (children.length > 0 && width + orders.length + children.length <= maxColumns) {
      const isTuple = shape._tag === "Tuple"
      const within = (name: string): string => isTuple ? `${path}[${name}]` : path === "" ? name : `${path}.${name}`
      const parts = children.map(([name, child]) => [name, partOf(child, within(name))] as const)
      return { _tag: isTuple ? "Tuple" : "Struct", path, parts }
    }
    // An order trusts its values, so they are checked here. Hashing does that for every type.
    const check = shape._tag === "String"
      ? (value: unknown) => typeof value === "string" || misfit(path, "a string", value)
      : hasherOf(shape)
    return { _tag: "Other", path, column: orders.push(orderOf(shape)) - 1, check }
  }
  const { read, write } = accessorsOf(partOf(shapeOf(record), ""))
  const keys = key && accessorsOf(partOf(shapeOf(key), ""))
  return { width, orders, read, write, readKey: keys?.read, writeKey: keys?.write }
}

const accessorsOf = (root: Part): { readonly read: Read; readonly write: Write } =>
  canGenerate ? { read: generateRead(root), write: generateWrite(root) } : {
    read: (batch, row) => readPart(root, batch, row),
    write: (batch, row, value) => writePart(root, batch, row, value)
  }

const readPart = (part: Part, batch: UpdateBatch, row: number): unknown => {
  if (part._tag === "Number") return batch.numbers[part.column * batch.capacity + row]
  if (part._tag === "Other") return batch.others[part.column][row]
  const entries = part.parts.map(([name, child]) => [name, readPart(child, batch, row)] as const)
  return part._tag === "Tuple" ? entries.map(([, value]) => value) : Object.fromEntries(entries)
}

const writePart = (part: Part, batch: UpdateBatch, row: number, value: unknown): void => {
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

const generateRead = (root: Part): Read => {
  const emit = (part: Part): string =>
    "column" in part
      ? cell(part)
      : part._tag === "Tuple"
      ? `[${part.parts.map(([, child]) => emit(child)).join(", ")}]`
      : `{ ${part.parts.map(([name, child]) => `${quoteKey(name)}: ${emit(child)}`).join(", ")} }`
  return generateOnce(`return ({ capacity, numbers, others }, row) => (${emit(root)})`)
}

const generateWrite = (root: Part): Write => {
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
