/**
 * How the time and memory of each window and join grow with their input, for records sorted, newest first and shuffled.
 * The three orders are the contenders, so they must give the same rows.
 */
import { Effect, Schema } from "effect"
import { Aggregate, Join, Source, Stream, Window } from "effect-dataflow"
import { type Benchmark, type Contender, makeRng, scale, timed } from "./harness.ts"
import { warmOurs } from "./keyed/shared.ts"

const Event = Schema.Struct({ at: Schema.Int, key: Schema.Int, value: Schema.Int })
type Event = typeof Event.Type

const sizesFrom = (n: number) => Object.entries({ "n": Math.ceil(n * scale), "10n": 10 * Math.ceil(n * scale) })
const sizes = sizesFrom(20_000)
/** The smaller input must fill the buffers between operators, which hold some 30,000 records. */
const weighedSizes = sizesFrom(100_000)

/** One record for each millisecond, of 100 keys. */
interface Input {
  readonly size: number
  /** With an event time. */
  readonly events: Stream.Stream<Event, unknown>
  /** A second source of the same records. */
  readonly others: Stream.Stream<Event, unknown>
  /** With an epoch for each record. */
  readonly epochs: Stream.Stream<Event, unknown>
}

const aggregate = { n: Aggregate.count, most: Aggregate.max<Event, "value">("value") }
const keyed = { key: "key", aggregate } as const
const on = "key"

const cases: Record<string, (input: Input) => Stream.Stream<unknown, unknown>> = {
  "tumbling": ({ events }) => Window.tumbling(events, 1, keyed),
  "sliding": ({ events }) => Window.sliding(events, 1000, { ...keyed, slide: 500 }),
  "session": ({ events }) => Window.session(events, 50, keyed),
  "count": ({ events }) => Window.count(events, 10, keyed),
  "tiny-slide": ({ events, size }) => Window.sliding(events, Math.min(size >> 2, 100_000), { aggregate, slide: 1 }),
  "tiny-count-slide": ({ events, size }) => Window.count(events, Math.min(size >> 2, 100_000), { aggregate, slide: 1 }),
  "epochs": ({ epochs }) => Stream.aggregate(epochs, keyed),
  "window-join": ({ events, others }) => Join.window(events, others, { on, size: 10 }),
  "interval-join": ({ events, others }) => Join.interval(events, others, { on, before: 10, after: 10 }),
  "as-of-join": ({ events, others }) => Join.asOf(events, others, { on }),
  "during-join": ({ events, others }) => Join.during(events, others, { on, until: ({ at }) => at + 250, aggregate })
}

/** The windows of the others grow with the input, and so should their memory. */
const bounded = Object.keys(cases).filter((name) => !name.startsWith("tiny"))

/** Gives the time of the record at each position. */
type Order = (size: number) => (position: number) => number

const orders: Record<string, Order> = {
  "sorted": () => (position) => position,
  "newest-first": (size) => (position) => size - 1 - position,
  "shuffled": (size) => {
    const [rng, times] = [makeRng(), Int32Array.from({ length: size }, (_, at) => at)]
    for (let last = size - 1; last > 0; last--) {
      const other = rng() % (last + 1)
      ;[times[last], times[other]] = [times[other], times[last]]
    }
    return (position) => times[position]
  }
}

/** Records are made as they are read, so that the input takes no memory. `look` is called four times on the way. */
const inputOf = (order: string, size: number, look?: () => void): Input => {
  const timeAt = orders[order](size)
  const records = (look?: () => void): Iterable<Event> => ({
    *[Symbol.iterator]() {
      for (let position = 0; position < size; position++) {
        if ((position + 1) % (size >> 2) === 0) look?.()
        const at = timeAt(position)
        yield { at, key: at % 100, value: at * 7919 % 1000 }
      }
    }
  })
  const timing = { eventTime: "at", disorder: order === "sorted" ? 0 : Infinity } as const
  return {
    size,
    events: Stream.fromSource(Source.fromIterable(records(look), { schema: Event }), timing),
    others: Stream.fromSource(Source.fromIterable(records(), { schema: Event, name: "others" }), timing),
    epochs: order === "sorted"
      ? Stream.fromIterable(records(look), { schema: Event, time: ({ at }) => at })
      : Stream.delay(Stream.fromIterable(records(), { schema: Event }), ({ at }) => at)
  }
}

/** How many rows there are, and the sum of the numbers in them. */
const digest = async (rows: Stream.Stream<unknown, unknown>): Promise<{ rows: number; sum: number }> => {
  const total = { rows: 0, sum: 0 }
  const add = (value: unknown): void => {
    if (typeof value === "number") total.sum += value
    else for (const name in value as object) add((value as Record<string, unknown>)[name])
  }
  await Effect.runPromise(Stream.runDrain(Stream.drain(Stream.inspect(rows, (row) => (total.rows++, add(row))))))
  return total
}

/** The most that the process has in use. It collects without waiting, or a backlog would drain before it was weighed. */
const peakMegabytes = async (name: string, size: number): Promise<number> => {
  let peak = 0
  await digest(cases[name](inputOf("sorted", size, () => {
    for (let i = 0; i < 2; i++) globalThis.gc?.()
    const { arrayBuffers, heapUsed } = process.memoryUsage()
    peak = Math.max(peak, arrayBuffers + heapUsed)
  })))
  return peak / 1e6
}

const timeFigure = (name: string, size: string): string => `${name} at ${size}`
const memoryFigure = (name: string, size: string): string => `${name} memory at ${size}`

/** `CASES=a,b` runs only those. */
const chosen = process.env.CASES?.split(",") ?? Object.keys(cases)

const contender = (order: string): Contender => ({
  mostRuns: 3,
  prepare: async () => {
    await warmOurs()
    // A forced collection discards optimized code, so memory is weighed before the warm-up.
    const memory: Record<string, number> = {}
    for (const name of order === "sorted" ? bounded.filter((name) => chosen.includes(name)) : []) {
      for (const [label, size] of weighedSizes) {
        memory[memoryFigure(name, label)] = await peakMegabytes(name, size)
      }
    }
    const inputs = sizes.map(([label, size]) => [label, inputOf(order, size)] as const)
    return {
      run: async () => {
        const [result, figures]: [Record<string, unknown>, Record<string, number>] = [{}, {}]
        for (const name of chosen) {
          for (const [label, input] of inputs) {
            const sample = await timed(input.size, () => digest(cases[name](input)))
            result[timeFigure(name, label)] = sample.result
            figures[timeFigure(name, label)] = sample.figures.time
          }
        }
        return { result, figures: { ...figures, ...memory } }
      }
    }
  }
})

const worst = (ratios: ReadonlyArray<number>): number => {
  const measured = ratios.filter((ratio) => !Number.isNaN(ratio))
  return measured.length === 0 ? NaN : Math.min(...measured)
}

export default {
  units: Object.fromEntries(
    chosen.flatMap((name) =>
      sizes.flatMap(([size]) => [[timeFigure(name, size), "ns/record"], [memoryFigure(name, size), "MB"]])
    )
  ),
  contenders: Object.fromEntries(Object.keys(orders).map((order) => [order, contender(order)])),
  ratios: (of) => {
    const growth = (order: string, figure: typeof timeFigure) => (name: string): number =>
      of(order, figure(name, "n")) / of(order, figure(name, "10n"))
    return {
      "worst-time": {
        value: worst(Object.keys(orders).flatMap((order) => chosen.map(growth(order, timeFigure)))),
        atLeast: 0.67
      },
      "worst-sorted-memory": { value: worst(bounded.map(growth("sorted", memoryFigure))), atLeast: 0.8 }
    }
  }
} satisfies Benchmark
