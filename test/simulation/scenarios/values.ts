/** Keys and values of every kind through exchanges, aggregates, windows, joins and collections, and through crashes. */
import { BigDecimal, Duration, Effect, Schema } from "effect"
import { Aggregate, Collection, Join, Keyed, Stream } from "effect-dataflow"
import { generateShape, spans, windowOf } from "../../operators/window/oracle.ts"
import { exactly } from "../../support/schemas.ts"
import { dealOut, generateLives, play, published } from "../lives.ts"
import { multiset, type Random, type Scenario } from "../scenario.ts"
import { generateValued, groupBy, type Input, present, type Valued } from "../valued.ts"

interface Program {
  readonly detail?: unknown
  readonly stream: Stream.Stream<unknown, unknown>
  /** Puts what was published in the form of `results`. */
  readonly read: (published: Array<never>) => ReadonlyArray<unknown>
  readonly results: ReadonlyArray<unknown>
}

type Generate = (events: Stream.Stream<Valued, unknown>, input: Input, random: Random) => Program
type Row = Readonly<Record<string, unknown>>

/** An aggregate's choice, and a collection's record, may have 0 for -0. */
const unsigned = (value: unknown) => exactly(value).replaceAll("-0", "number 0")

const byKey = ({ keyName }: Input, records: ReadonlyArray<Valued>) => groupBy(records, ({ key }) => keyName(key))

/** Aggregates, how to read a row of them, and what that should give for a group. */
const summary = ({ keyName, value: { order }, valueName }: Input) => ({
  aggregate: {
    count: Aggregate.count,
    price: Aggregate.sum<Valued, "price">("price"),
    span: Aggregate.sum<Valued, "span">("span"),
    kinds: Aggregate.countDistinct<Valued>("value"),
    last: Aggregate.last<Valued, "value", "n">("value", { by: "n" }),
    ...order && { most: Aggregate.max<Valued, "value">("value") }
  },
  read: (row: Row) => ({
    key: keyName(row.key),
    count: row.count,
    totals: exactly([row.price, row.span], { forms: false }),
    kinds: row.kinds,
    last: unsigned(present(row.last)),
    most: present(row.most) === null ? null : valueName(row.most)
  }),
  of: (group: ReadonlyArray<Valued>): Row => {
    const values = group.map(({ value }) => value).filter((value) => present(value) !== null)
    return {
      key: group[0].key,
      count: group.length,
      price: BigDecimal.sumAll(group.map(({ price }) => price)),
      span: Duration.nanos(group.reduce((sum, { span }) => sum + Duration.toNanosUnsafe(span), 0n)),
      kinds: new Set(values.map(valueName)).size,
      last: values.at(-1),
      most: order && values.toSorted(order).at(-1)
    }
  }
})

const isRight = ({ n }: Valued) => n % 2 === 1 && n < 16

/** Absent keys match nothing. */
const pairs = ({ keyName }: Input, records: ReadonlyArray<Valued>) =>
  records.filter((one) => !isRight(one) && present(one.key) !== null).flatMap((left) =>
    records.filter((one) => isRight(one) && keyName(one.key) === keyName(left.key)).map((right) => ({ left, right }))
  )

/** Every third record is removed again, two ticks after it came. */
const changing = (events: Stream.Stream<Valued, unknown>, { records, schema }: Input) => {
  const updates = Stream.flatMap(
    events,
    (record): Array<Collection.Update<Valued>> => record.n % 3 === 0 ? [[record, 1], [record, -1]] : [[record, 1]],
    { schema: Collection.updateSchema(schema) }
  )
  return {
    rows: Stream.delay(updates, ([{ at }, diff]) => diff > 0 ? at : at + 2),
    kept: records.filter(({ n }) => n % 3 !== 0)
  }
}

/** What is left of a collection's updates, each with its count. */
const contents = <A>(read: (record: A) => unknown) => (updates: ReadonlyArray<Collection.Update<A>>) => {
  const counts = new Map<string, number>()
  for (const [record, diff] of updates) {
    const text = JSON.stringify(read(record))
    counts.set(text, (counts.get(text) ?? 0) + diff)
  }
  return [...counts].filter(([, count]) => count !== 0)
}

const once = <A>(records: ReadonlyArray<A>) => records.map((record) => [record, 1] as const)
const spelled = (records: ReadonlyArray<unknown>) => records.map((record) => exactly(record))

const programs: Record<string, Generate> = {
  exchange: (events, { records }) => ({
    stream: events.pipe(Stream.exchange("key"), Stream.exchange("value")),
    read: spelled,
    results: spelled(records)
  }),
  aggregate(events, input) {
    const { aggregate, of, read } = summary(input)
    return {
      stream: Stream.aggregate(events, { key: "key", aggregate }),
      read: (rows) => rows.map(read),
      results: groupBy(input.records, ({ at }) => at).flatMap((some) => byKey(input, some)).map(of).map(read)
    }
  },
  window(events, input, random) {
    const { aggregate, of, read } = summary(input)
    const shape = generateShape(random)
    // A count window breaks ties by value, for which Effect has no order, so it gets one record of each time.
    const isTaken = ({ at, n }: Valued) => shape.kind !== "count" || input.records[n - 1]?.at !== at
    return {
      detail: shape,
      stream: windowOf(Stream.filter(events, isTaken) as never, shape, undefined, { key: "key", aggregate }),
      read: (rows: Array<Row>) => rows.map((row) => [row.start, row.end, read(row)]),
      results: byKey(input, input.records.filter(isTaken)).flatMap((own) => spans(own, shape))
        .map(([start, end, inside]) => [start, end, read(of(inside))])
    }
  },
  join(events, input, random) {
    const [left, right] = [false, true].map((side) => Stream.filter(events, (one) => isRight(one) === side))
    const [detail, join, meet] = random.pick<[string, () => Program["stream"], (a: number, b: number) => boolean]>([
      ["all", () => Join.all(left, right, { on: "key" }), () => true],
      ["window", () => Join.window(left, right, { on: "key", size: 8 }), (a, b) => a >> 3 === b >> 3],
      [
        "interval",
        () => Join.interval(left, right, { on: "key", before: 4, after: 4 }),
        (a, b) => Math.abs(a - b) <= 4
      ]
    ])
    const read = (rows: ReadonlyArray<Row>) => spelled(rows.map(({ left, right }) => [left, right]))
    const results = pairs(input, input.records).filter(({ left, right }) => meet(left.at, right.at))
    return { detail, stream: join(), read, results: read(results) }
  },
  process: (events, input) => ({
    stream: Keyed.process(events, {
      key: "key",
      state: Schema.Array(input.value.schema),
      initial: () => [],
      schema: Schema.Array(input.value.schema),
      onRecord: (cell, { value }) => {
        cell.state = [...cell.state, value]
        cell.setTimer(1000)
      },
      onTimer: (cell) => cell.emit(cell.state)
    }),
    read: spelled,
    results: spelled(byKey(input, input.records).map((own) => own.map(({ value }) => value)))
  }),
  "Collection.aggregate"(events, input) {
    const [{ aggregate, of, read }, { kept, rows }] = [summary(input), changing(events, input)]
    // Of equal records, a result may show any one that was inserted.
    const loosely = contents((row: Row) => ({
      ...read(row),
      last: present(row.last) !== null && input.valueName(row.last)
    }))
    return {
      stream: Collection.aggregate(rows, { key: "key", aggregate }),
      read: loosely,
      results: loosely(once(byKey(input, kept).map(of)))
    }
  },
  "Collection.join"(events, input) {
    const { kept, rows } = changing(events, input)
    const [left, right] = [false, true].map((side) => Collection.filter(rows, (one) => isRight(one) === side))
    const read = contents((both: ReadonlyArray<Valued>) => unsigned(both))
    const schema = Schema.Array(input.schema)
    return {
      stream: Collection.join(left, right, { on: "key", select: (left, right) => [left, right], schema }),
      read,
      results: read(once(pairs(input, kept).map(({ left, right }) => [left, right])))
    }
  },
  "Collection.distinct"(events, input) {
    const { kept, rows } = changing(events, input)
    const read = contents(input.keyName)
    return {
      stream: Collection.distinct(Collection.map(rows, ({ key }) => key, { schema: input.key.schema })),
      read,
      results: read(once(byKey(input, kept).map(([{ key }]) => key)))
    }
  }
}

export default {
  weight: 1.5,
  quick: 8,
  generate(random) {
    const [name, inBulk] = [random.pick(["window", "join", ...Object.keys(programs)]), random.below(8) === 7]
    const input = generateValued(random, inBulk)
    const partitions = inBulk ? dealOut(random, input.records, 260, 256) : dealOut(random, input.records, 4)
    const lives = generateLives(random).map((life) => inBulk ? { ...life, batchSize: 2048, beats: 1 } : life)
    const { detail, read, results, stream } = programs[name](play(input.schema, partitions), input, random)
    return {
      description: { name, detail, input: input.description, partitions: partitions.length, lives },
      hasLives: true,
      actual: Effect.map(published(stream, lives), (all) => multiset(read(all as Array<never>))),
      expected: multiset(results)
    }
  }
} satisfies Scenario
