/**
 * One loop for a chain of record operators. Each closure is called from a call site of its own, so V8 inlines it, and
 * then sees that the row built for it never escapes and does not allocate it.
 */
import { RecordsBuilder } from "./batcher.ts"
import { ColumnsBuilder } from "./columnar.ts"
import { emitWrite } from "./emitWrite.ts"
import type { Layout } from "./layout.ts"
import { conformedOperand, emitSelection, named, type Operand, selectedOperand, sourceOperand } from "./operand.ts"
import { Program } from "./program.ts"
import { representativeOf } from "./reuse.ts"
import { type Loop, openIterable, type Step } from "./steps.ts"
import type { Table } from "./table.ts"
import { failNotNumeric, type Selector, VectorsBuilder } from "./vectors.ts"

const emitCall = (program: Program, f: (record: never) => unknown, record: Operand): string =>
  `${program.bind(f)}(${record.whole()})`

/**
 * A filter that cannot be predicted costs more than all the rest of a light loop. So where only number fields are taken
 * after it, those of every plain record are written, and the filter's answer decides whether the write counts.
 */
const emitFilter = (program: Program, call: string, record: Operand, rest: ReadonlyArray<Step>, sink: Sink): void => {
  const keep = program.local(`!!${call}`)
  const selectors = rest.length === 1 && rest[0]._tag === "Select" && sink.toVectors ? rest[0].selectors : []
  if (selectors.length > 0 && selectors.every(({ numeric, select }) => numeric && typeof select === "string")) {
    program.line(`if (${record.whole()}?.constructor === Object) {`)
    const values = selectors.map(({ select }) => emitSelection(program, select, record))
    program.line(`if (${values.map((value) => `typeof ${value} === "number"`).join(" && ")}) {`)
    values.forEach((value, at) => program.line(`${program.hoist(`builder.slots[${at}]`)}[n] = ${value};`))
    program.line(`n = n + (${keep} | 0) | 0; continue; } }`)
  }
  program.line(`if (!${keep}) continue;`)
}

/** Emits steps up to the next flatMap, which it opens, or else up to the write. */
const emitSegment = (program: Program, steps: ReadonlyArray<Step>, from: number, input: Operand, sink: Sink): void => {
  let record = input
  for (let at = from; at < steps.length; at++) {
    const step = steps[at]
    if (step._tag === "Select" || step._tag === "Conform") {
      record = step._tag === "Select"
        ? selectedOperand(program, step.selectors, record)
        : conformedOperand(program, step.layout, record)
      continue
    }
    const call = emitCall(program, step.f, record)
    if (step._tag === "Map") record = named(program.local(call))
    else if (step._tag === "Filter") emitFilter(program, call, record, steps.slice(at + 1), sink)
    else if (step._tag === "Inspect") program.line(`${call};`)
    else return program.line(`open${at} = ${program.bind(openIterable)}(${call}); position${at} = 0;`)
  }
  sink.write(record)
}

/** How results get into the builder. `n` counts the records in its open container. */
interface Sink {
  readonly length: string
  /** Stores `n` back. */
  readonly save: string
  readonly toVectors?: boolean
  write(record: Operand): void
}

const emitVectors = (program: Program, selectors: ReadonlyArray<Selector>, tuple: Operand): void => {
  const values = selectors.map((selector, at) => {
    const value = tuple.elements?.[at] ?? program.local(`${tuple.whole()}[${at}]`)
    if (selector.numeric === true && selector.instant !== true) {
      program.line(
        `if (typeof ${value} !== "number") ${program.bind(failNotNumeric)}(${program.bind(selector)}, ${value});`
      )
    }
    return value
  })
  values.forEach((value, at) => {
    if (selectors[at].numeric === "usually") {
      program.line(`if (typeof ${value} !== "number") builder.stray(${at}, n, ${value}); else`)
    }
    program.line(`${program.hoist(`builder.slots[${at}]`)}[n] = ${value};`)
  })
  program.line("n = n + 1 | 0;")
}

const sinkOf = (program: Program, builder: unknown): Sink => {
  if (builder instanceof ColumnsBuilder) {
    const writer = program.hoist("builder.writer")
    return {
      length: `${writer}.length`,
      save: `${writer}.length = n;`,
      write: (record) => {
        emitWrite(program, builder.writer.layout, record.whole(), writer, "n")
        program.line("n = n + 1 | 0;")
      }
    }
  }
  if (builder instanceof VectorsBuilder) {
    return {
      length: "builder.rows",
      save: "builder.rows = n;",
      toVectors: true,
      write: (record) => emitVectors(program, builder.selectors, record)
    }
  }
  const target = builder instanceof RecordsBuilder ? program.hoist("builder.records") : "builder"
  return { length: "0", save: "", write: (record) => program.line(`${target}.push(${record.whole()});`) }
}

/** Loops by all that their text depends on, so that workers and later runs share code that is already optimized. */
interface Known {
  readonly next: WeakMap<object, Known>
  loop: unknown
}

const known: Known = { next: new WeakMap(), loop: undefined }
const marks = { Map: {}, Filter: {}, FlatMap: {}, Inspect: {}, Select: {}, Conform: {}, Records: {}, Sieve: {} }

const remembered = <F>(layout: Layout | undefined, steps: ReadonlyArray<Step>, sink: object, make: () => F): F => {
  const path = steps.flatMap((
    step
  ) => [step._tag === "Select" ? step.selectors : step._tag === "Conform" ? step.layout : step.f, marks[step._tag]])
  let entry = known
  for (const key of [...path, layout === undefined ? marks.Records : representativeOf(layout), sink]) {
    if (!entry.next.has(key)) entry.next.set(key, { next: new WeakMap(), loop: undefined })
    entry = entry.next.get(key)!
  }
  return (entry.loop ??= make()) as F
}

/**
 * How many rows a turn of the loop takes. Each has call sites of its own, and V8 inlines only so much, so this pays only
 * with few closures, and with rows that are cheap to allocate where one is not inlined.
 */
const copiesOf = ({ leaves }: Layout, steps: ReadonlyArray<Step>): number => {
  const closures = steps.flatMap((step): ReadonlyArray<unknown> =>
    step._tag === "Select" ? step.selectors.map(({ select }) => select) : step._tag === "Conform" ? [] : [step.f]
  ).filter((key) => typeof key === "function")
  return closures.length === 0 || (closures.length <= 2 && leaves.length <= 5) ? 4 : 1
}

/** Lists the rows of a range that pass every filter, and counts them. */
export type Sieve = (source: Table, from: number, to: number, rows: Uint32Array) => number

let firstRows: Uint32Array | undefined = undefined

/** The rows of a usual batch are copied, which is faster than counting them out. */
const everyRow: Sieve = (_, from, to, rows) => {
  firstRows ??= new Uint32Array(1 << 13).map((_, row) => row)
  if (to <= firstRows.length) rows.set(firstRows.subarray(from, to))
  else for (let row = from; row < to; row++) rows[row - from] = row
  return to - from
}

/** For steps that are all filters. The last one's answer is counted and not branched on. */
export const sieveOf = (layout: Layout, filters: ReadonlyArray<Step>): Sieve =>
  filters.length === 0 ? everyRow : remembered(layout, filters, marks.Sieve, () => {
    const program = new Program({ site: filters[0].site })
    program.line("let n = 0;")
    program.range("from", "to", copiesOf(layout, filters), () => {
      const record = sourceOperand(program, layout)
      const calls = filters.flatMap((step) => step._tag === "Filter" ? [emitCall(program, step.f, record)] : [])
      program.line(`rows[n] = i; n = n + (!!(${calls.join(" && ")}) | 0) | 0;`)
    })
    program.line("return n;")
    return program.compileLoop("sieve", "source, from, to, rows")
  })

/** The loop for this kind of builder. A built-in one must have room for `work` more records. */
export const loopOf = (layout: Layout | undefined, steps: ReadonlyArray<Step>, builder: object): Loop => {
  const sink = builder instanceof ColumnsBuilder
    ? representativeOf(builder.writer.layout)
    : builder instanceof VectorsBuilder
    ? builder.selectors
    : builder.constructor
  return remembered(layout, steps, sink, () => generateLoop(layout, steps, builder))
}

const generateLoop = (layout: Layout | undefined, steps: ReadonlyArray<Step>, builder: unknown): Loop => {
  const program = new Program({ site: steps.find((step) => step.site !== undefined)?.site })
  const sink = sinkOf(program, builder)
  const flatMaps = steps.flatMap((step, at) => step._tag === "FlatMap" ? [at] : [])
  program.line(`let n = ${sink.length} | 0, next = cursor.index | 0;`)
  for (const at of flatMaps) {
    program.line(`let open${at} = cursor.open[${at}], position${at} = cursor.positions[${at}] | 0;`)
  }
  program.line("try {")
  if (flatMaps.length === 0) {
    program.line("const end = Math.min(count, next + work) | 0;")
    const copies = layout !== undefined && sink.toVectors ? copiesOf(layout, steps) : 1
    program.range("next", "end", copies, () => emitSegment(program, steps, 0, sourceOperand(program, layout), sink))
    program.line("next = end; return end === count;")
  } else {
    program.line("for (; work > 0; work--) {")
    for (const at of flatMaps.toReversed()) {
      const item = program.fresh()
      program.line(`if (open${at} !== undefined) {
        let ${item};
        if (Array.isArray(open${at})) {
          if (position${at} >= open${at}.length) { open${at} = undefined; continue; }
          ${item} = open${at}[position${at}++];
        } else {
          const result = open${at}.next();
          if (result.done) { open${at} = undefined; continue; }
          ${item} = result.value;
        }`)
      emitSegment(program, steps, at + 1, named(item), sink)
      program.line("continue; }")
    }
    program.line("if (next >= count) return true; const i = next++;")
    emitSegment(program, steps, 0, sourceOperand(program, layout), sink)
    program.line("} return false;")
  }
  program.line(`} finally { cursor.index = next; ${sink.save}`)
  for (const at of flatMaps) program.line(`cursor.open[${at}] = open${at}; cursor.positions[${at}] = position${at};`)
  program.line("}")
  return program.compileLoop("fused", "source, count, cursor, builder, work")
}
