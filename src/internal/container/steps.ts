/** The record operators that a kernel fuses, and where a kernel is between two calls. */
import type * as Schema from "effect/Schema"
import type { Key } from "../../Key.ts"
import { type Compiled, isInherited, setField } from "../value/index.ts"
import { conformerOf } from "./conform.ts"
import { type Layout, layoutOfSchema } from "./layout.ts"
import { millisOf, type Selector } from "./vectors.ts"

export type Step = Operation & {
  /** Where the loop that starts with this step is kept between descriptions of one job. */
  readonly site?: Compiled | undefined
}

type Operation =
  | { readonly _tag: "Map" | "Filter" | "FlatMap" | "Inspect"; readonly f: (record: never) => unknown }
  | { readonly _tag: "Select"; readonly selectors: ReadonlyArray<Selector> }
  /** Does to a record what the builder between two operators would have, had they not been fused. */
  | { readonly _tag: "Conform"; readonly layout: Layout }

/** Record operators, with the Schemas of what goes into them and comes out. */
export interface Chain {
  readonly steps: ReadonlyArray<Step>
  readonly from: Schema.Schema<unknown> | undefined
  readonly to: Schema.Schema<unknown> | undefined
}

/** The steps of two chains in turn. Records that the first one makes, or gives a Schema, conform before the second. */
export const joinSteps = (first: Chain, second: Chain): Array<Step> => {
  const layout = first.to && layoutOfSchema(first.to)
  const conformsTo = first.steps.reduce(
    (known, step) =>
      step._tag === "Conform" ? step.layout : step._tag === "Filter" || step._tag === "Inspect" ? known : undefined,
    first.from && layoutOfSchema(first.from)
  )
  const isLeftToBuilder = second.steps.length === 0 && second.to === first.to
  return layout === undefined || layout === conformsTo || isLeftToBuilder
    ? [...first.steps, ...second.steps]
    : [...first.steps, { _tag: "Conform", layout }, ...second.steps]
}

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
        value = step.selectors.map(({ instant, select: key }) =>
          instant === true ? millisOf(select(key, whole)) : select(key, whole)
        )
        continue
      }
      if (step._tag === "Conform") {
        value = conformerOf(step.layout.root)(value)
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
