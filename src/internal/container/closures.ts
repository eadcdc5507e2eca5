/** What a closure's source tells about it. Whatever is not recognised is taken to do anything. */
import type { Node, Slot } from "./layout.ts"

type Closure = (record: never) => unknown

const sourceOf = (f: Closure): string => Function.prototype.toString.call(f)

const name = String.raw`[A-Za-z_$][\w$]*`
/** `({ a, b: c }) =>`, with no rest, default or computed name. */
const destructures = new RegExp(String.raw`^\(\s*\{((?:\s*${name}(?:\s*:\s*${name})?\s*(?:,|(?=\})))*)\s*\}\s*\)\s*=>`)
/** `(row) =>` or `row =>`. */
const takesOne = new RegExp(String.raw`^(?:\(\s*(${name})\s*\)|(${name}))\s*=>`)
/** All that could write to a field, or name the record without spelling it. */
const mayWrite = /(?<![=!<>])=(?![=>])|<<=|>>=|\+\+|--|\\|\b(?:delete|eval|for)\b/
/** All that could keep the record, and read it after a later step has changed it. */
const mayKeep = /=>|\)\s*\{|\b(?:function|class)\b/
/** A word, and the one that follows it after a dot, which ends as JavaScript's own names do. */
const words = new RegExp(String.raw`(${name})(?=\.(${name})(?![\w$\u0080-\uffff])|)`, "g")

const namesRead = (source: string): ReadonlyArray<string | undefined> | undefined => {
  const pattern = destructures.exec(source)?.[1]
  if (pattern !== undefined) return pattern.split(",").map((entry) => entry.split(":")[0].trim()).filter(Boolean)
  const head = takesOne.exec(source)
  if (head === null) return undefined
  const [record, body] = [head[1] ?? head[2], source.slice(head[0].length)]
  if (mayWrite.test(body) || mayKeep.test(body)) return undefined
  return [...body.matchAll(words)].filter((word) => word[1] === record).map((word) => word[2])
}

/** Such a value is the same however often it is read, and cannot be changed for the steps that follow. */
const isPrimitive = (node: Node): boolean =>
  node._tag === "Union"
    ? node.members.every(({ root }) => isPrimitive(root))
    : ["Constant", "Number", "Int", "Boolean", "BigInt", "String", "Literals"].includes(node._tag)

/**
 * The part of a row that `f` cannot tell from the whole, so that a loop loads no other columns for it. That is known of
 * arrow functions which destructure the record, or use it for nothing but to read fields by name.
 */
export const projection = (row: Node, f: Closure): Node => {
  if (row._tag !== "Struct") return row
  const names = namesRead(sourceOf(f))
  if (names === undefined) return row
  const fields: ReadonlyArray<Slot> = row.fields.filter((field) => names.includes(field.name))
  const suffices = fields.length === new Set(names).size && fields.every(({ node }) => isPrimitive(node))
  return suffices ? { _tag: "Struct", fields } : row
}

/** Whether they are so short, and call so little, that V8 would inline each of them four times in one function. */
export const areLight = (closures: ReadonlyArray<Closure>): boolean => {
  const sources = closures.map(sourceOf)
  return sources.join("").length <= 256 && sources.every((source) => source.includes("=>") && !/[\w)\]]\(/.test(source))
}
