/** The keyed operators on batches out of order, against grouping in memory. */
import { Schema } from "effect"
import { Aggregate, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { collect, flatten, multiset, type Scenario, timedInput } from "../scenario.ts"

const Row = Schema.Struct({ key: Schema.String, value: Schema.Int })
type Row = typeof Row.Type
type Timed = Stream.Timed<Row, number>

const groups = (rows: Array<Timed>, of: (record: Row) => unknown) =>
  [...new Set(rows.map(({ record, time }) => JSON.stringify([time, of(record)])))].map((name) => {
    const members = rows.filter(({ record, time }) => JSON.stringify([time, of(record)]) === name)
    return { time: members[0].time, first: members[0].record, values: members.map(({ record }) => record.value) }
  })

const operators: Record<
  string,
  [(rows: Stream.Stream<Row>) => Stream.Stream<unknown>, (rows: Array<Timed>) => Array<unknown>]
> = {
  count: [Stream.count, (rows) => groups(rows, () => 0).map(({ time, values }) => ({ time, record: values.length }))],
  distinct: [
    Stream.distinct(),
    (rows) => groups(rows, (row) => row).map(({ first, time }) => ({ time, record: first }))
  ],
  aggregate: [
    (rows) =>
      Stream.aggregate(rows, { key: "key", aggregate: { sum: Aggregate.sum("value"), max: Aggregate.max("value") } }),
    (rows) =>
      groups(rows, (row) => row.key).map(({ first, time, values }) => ({
        time,
        record: { key: first.key, sum: values.reduce((a, b) => a + b), max: Math.max(...values) }
      }))
  ],
  stateMachine: [
    (rows) =>
      Stream.stateMachine(rows, {
        key: "key",
        state: Schema.Int,
        initial: () => 0,
        step: (n, { key }) => [n + 1, [[key, n]]]
      }),
    (rows) =>
      rows.toSorted((a, b) => a.time - b.time).map(({ record: { key }, time }, i, all) => ({
        time,
        record: [key, all.slice(0, i).filter(({ record }) => record.key === key).length]
      }))
  ]
}

export default {
  weight: 8,
  generate(random) {
    const name = random.pick(Object.keys(operators))
    const [operator, model] = operators[name]
    const input = timedInput(random, (): Row => ({ key: random.pick(["a", "b", "c", "d"]), value: random.below(4) }))
    return {
      description: { name, input },
      actual: collect(operator(Testing.fromTimedInput(input, { schema: Row }))),
      expected: multiset(model(flatten(input)))
    }
  }
} satisfies Scenario
