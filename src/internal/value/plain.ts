/** What counts as plain data, and the errors for what does not. */
import { ValueError } from "../../DataflowError.ts"

/** How deeply a value may nest. It also stops cycles. */
export const maxDepth = 256

/** The kinds of plain data, numbered in the order in which they sort. */
export const Kind = {
  Undefined: 0,
  Null: 1,
  Boolean: 2,
  Number: 3,
  BigInt: 4,
  String: 5,
  Date: 6,
  Bytes: 7,
  Array: 8,
  Object: 9,
  Map: 10,
  Set: 11,
  Choice: 12
} as const
export type Kind = typeof Kind[keyof typeof Kind]

export type Fields = Record<string, unknown>

/** Data that remembers which member of a union it came from. The hash ignores the member, so it is the value's own. */
export class Choice {
  readonly member: number
  readonly data: unknown

  constructor(member: number, data: unknown) {
    this.member = member
    this.data = data
  }
}

/** The kind of a value found `depth` levels down. Throws `ValueError` if it is not plain data. */
export const kindOf = (value: unknown, depth: number): Kind => {
  if (typeof value === "string") return Kind.String
  if (typeof value === "number") return Kind.Number
  if (typeof value === "boolean") return Kind.Boolean
  if (typeof value === "bigint") return Kind.BigInt
  if (value === undefined) return Kind.Undefined
  if (value === null) return Kind.Null
  if (typeof value !== "object") throw refuse(`a ${typeof value} is not plain data`)
  if (depth >= maxDepth) throw tooDeep()
  if (Array.isArray(value)) return Kind.Array
  const prototype: unknown = Object.getPrototypeOf(value)
  if (prototype === Object.prototype || prototype === null) return Kind.Object
  if (prototype === Date.prototype) return Kind.Date
  if (value instanceof Uint8Array) return Kind.Bytes
  if (prototype === Map.prototype) return Kind.Map
  if (prototype === Set.prototype) return Kind.Set
  if (prototype === Choice.prototype) return Kind.Choice
  throw refuse(`${describeValue(value)} is not plain data; give a Schema that describes it`)
}

/** Sets an own property, even one called `__proto__`. */
export const setField = (target: Fields, name: string, value: unknown): void => {
  if (name !== "__proto__") target[name] = value
  else Object.defineProperty(target, name, { value, writable: true, enumerable: true, configurable: true })
}

export const isObject = (value: unknown): value is Fields => typeof value === "object" && value !== null

export const refuse = (reason: string): ValueError => new ValueError({ path: "", reason })

const depthReason = `a value is nested more than ${maxDepth} levels deep, or contains itself`

export const tooDeep = (): ValueError => refuse(depthReason)

export const misfit = (expected: string, value: unknown): ValueError =>
  refuse(`expected ${expected}, got ${describeValue(value)}`)

/** The same error, seen from the struct or array that holds the offending value at `step`. */
export const within = (error: unknown, step: string | number): unknown => {
  if (!(error instanceof ValueError) || error.reason === depthReason) return error
  const head = typeof step === "number" ? `[${step}]` : step
  const path = error.path === "" || error.path.startsWith("[") ? head + error.path : `${head}.${error.path}`
  return new ValueError({ path, reason: error.reason })
}

/** A few words for an error message. */
export const describeValue = (value: unknown): string => {
  if (typeof value === "string") return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value)
  if (typeof value === "bigint") return `${value}n`
  if (typeof value === "function") return "a function"
  if (!isObject(value)) return String(value)
  if (Array.isArray(value)) return `an array of ${value.length}`
  const prototype = Object.getPrototypeOf(value) as { readonly constructor?: { readonly name?: string } } | null
  if (prototype === null || prototype === Object.prototype) return "an object"
  const name = prototype.constructor?.name
  return name === undefined || name === "" || name === "Object" ? "an instance of a class" : `an instance of ${name}`
}
