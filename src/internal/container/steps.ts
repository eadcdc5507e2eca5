/** The record operators that a kernel fuses, and where a kernel is between two calls. */
import type { Key } from "../../Key.ts"
import { isInherited } from "../value/codegen.ts"
import { setField } from "../value/plain.ts"
import type { Selector } from "./vectors.ts"

export type Step =
  | { readonly _tag: "Map" | "Filter" | "FlatMap" | "Inspect"; readonly f: (record: never) => unknown }
  | { readonly _tag: "Select"; readonly selectors: ReadonlyArray<Selector> }

/** How far a kernel has got with its input. */
export class Cursor {
  index: number = 0
  /** For each flatMap, the array or iterator that it is part way through. */
  readonly open: Array<ReadonlyArray<unknown> | Iterator<unknown> | undefined> = []
  /** For each open array, the next position. */
  readonly positions: Array<number> = []

  /** Closes iterators, innermost first and all of them even if one throws, as nested `for…of` loops would. */
  reset(): void {
    this.index = 0
    if (this.open.length === 0) return
    const source = this.open.pop()
    try {
      if (source !== undefined && !Array.isArray(source)) (source as Iterator<unknown>).return?.()
    } finally {
      this.reset()
    }
  }
}

/**
 * Takes up to `work` records from the input or from flatMaps. True once the `count` records of `source`, and all that
 * came of them, are in the builder.
 */
export type Loop = (source: unknown, count: number, cursor: Cursor, builder: unknown, work: number) => boolean

/** What a flatMap returned, ready to be walked: an array as it is, and anything else as an iterator. */
export const openIterable = (result: unknown): ReadonlyArray<unknown> | Iterator<unknown> => {
  if (Array.isArray(result)) return result
  if (typeof (result as Partial<Iterable<unknown>> | undefined)?.[Symbol.iterator] !== "function") {
    throw new TypeError("the function given to flatMap must return an iterable")
  }
  return (result as Iterable<unknown>)[Symbol.iterator]()
}

const fieldOf = (record: unknown, name: string): unknown =>
  isInherited(name) && !Object.hasOwn(record as object, name) ? undefined : (record as Record<string, unknown>)[name]

const select = (key: Key<never>, record: unknown): unknown => {
  if (typeof key === "function") return key(record as never)
  if (typeof key === "string") return fieldOf(record, key)
  const picked: Record<string, unknown> = {}
  for (const name of key) setField(picked, name, fieldOf(record, name))
  return picked
}

/** The loop for where code generation is forbidden. Its source is an array of records. */
export const plainLoop = (steps: ReadonlyArray<Step>): Loop => (source, count, cursor, builder, work) => {
  const { open, positions } = cursor
  const feed = (record: unknown, from: number): void => {
    let value = record
    for (let at = from; at < steps.length; at++) {
      const step = steps[at]
      if (step._tag === "Select") {
        const whole = value
        value = step.selectors.map((selector) => select(selector.select, whole))
        continue
      }
      const f = step.f
      const result = f(value as never)
      if (step._tag === "Map") value = result
      if (step._tag === "Filter" && !result) return
      if (step._tag === "FlatMap") {
        open[at] = openIterable(result)
        positions[at] = 0
        return
      }
    }
    const sink = builder as { push(record: unknown): void }
    sink.push(value)
  }
  for (let left = work;; left--) {
    const at = open.findLastIndex((inner) => inner !== undefined)
    if (at < 0 && cursor.index >= count) return true
    if (left === 0) return false
    const inner = open[at]
    if (at < 0) feed((source as ReadonlyArray<unknown>)[cursor.index++], 0)
    else if (Array.isArray(inner)) {
      if (positions[at] < inner.length) feed(inner[positions[at]++], at + 1)
      else open[at] = undefined
    } else {
      const next = (inner as Iterator<unknown>).next()
      if (next.done) open[at] = undefined
      else feed(next.value, at + 1)
    }
  }
}
