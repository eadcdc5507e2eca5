/** Records inside generated loops, and selections from them. */
import type { Key } from "../../Key.ts"
import { isInherited, quote, quoteKey } from "../value/index.ts"
import { emitConformed } from "./emitConform.ts"
import { emitRead, fieldReader, hasColumns, millisReader } from "./emitRead.ts"
import type { Layout } from "./layout.ts"
import type { Program } from "./program.ts"
import { millisOf, type Selector } from "./vectors.ts"

/** A record inside a loop. It is built only if something needs more than its fields. */
export interface Operand {
  whole(): string
  field(name: string): string
  /** A field as epoch milliseconds, where that is cheaper than converting it. */
  millis?(name: string): string | undefined
  /** The names of its elements, when it is a tuple of selections. */
  readonly elements?: ReadonlyArray<string>
}

export const named = (record: string): Operand => ({
  whole: () => record,
  field: (name) =>
    isInherited(name)
      ? `(Object.hasOwn(${record}, ${quote(name)}) ? ${record}[${quote(name)}] : undefined)`
      : `${record}[${quote(name)}]`
})

/** A record that is built when it is first needed. Until then, `part` gives what it can of its fields. */
const unbuilt = (
  program: Program,
  build: () => string,
  part: (name: string) => string | undefined,
  millis?: Operand["millis"]
): Operand => {
  let built: string | undefined
  const whole = (): string => built ??= program.local(build())
  return {
    whole,
    field: (name) => (built === undefined ? part(name) : undefined) ?? named(whole()).field(name),
    millis: (name) => built === undefined ? millis?.(name) : undefined
  }
}

/** Record `i` of `source`, which is a table of this layout, or else an array. */
export const sourceOperand = (program: Program, layout: Layout | undefined): Operand => {
  if (layout === undefined) return named(program.local("source[i]"))
  const { root } = layout
  const reading = (emit: typeof emitRead) => (name: string): string | undefined =>
    hasColumns(root, name) ? fieldReader(name, emit)(program, root, "source", "i") : undefined
  return unbuilt(
    program,
    () => emitRead(program, root, "source", "i"),
    reading(emitRead),
    reading(millisReader(millisOf))
  )
}

export const conformedOperand = (program: Program, layout: Layout, record: Operand): Operand => {
  const conformed = emitConformed(program, layout, record.whole())
  return unbuilt(program, () => conformed.whole(), (name) => conformed.fields?.get(name))
}

/** The tuple of these selections from a record. */
export const selectedOperand = (program: Program, selectors: ReadonlyArray<Selector>, record: Operand): Operand => {
  const elements = selectors.map((selector) => emitSelector(program, selector, record))
  return { ...unbuilt(program, () => `[${elements.join(", ")}]`, () => undefined), elements }
}

export const emitSelector = (program: Program, selector: Selector, record: Operand): string => {
  const { instant, select } = selector
  if (instant !== true) return emitSelection(program, select, record)
  const direct = typeof select === "string" ? record.millis?.(select) : undefined
  return program.local(direct ?? `${program.bind(millisOf)}(${emitSelection(program, select, record)})`)
}

export const emitSelection = (program: Program, key: Key<never>, record: Operand): string =>
  program.local(
    typeof key === "function"
      ? `${program.bind(key)}(${record.whole()})`
      : typeof key === "string"
      ? record.field(key)
      : `{ ${key.map((name: string) => `${quoteKey(name)}: ${record.field(name)}`).join(", ")} }`
  )
