/** A user's operator on a table and an ordered index, with keys and values of every kind, resumed on other workers. */
import { Effect, Schema } from "effect"
import { Exchange, Operator, type Stream } from "effect-dataflow"
import { exactly } from "../../support/schemas.ts"
import { dealOut, generateLives, play, published } from "../lives.ts"
import type { Scenario } from "../scenario.ts"
import { generateValued, groupBy, type Input, type Valued } from "../valued.ts"

const endsRun = ({ n }: Valued) => n % 4 === 3

interface Options {
  readonly wait: number
  readonly gathers: boolean
  /** Each record leaves so many later entries in the index, whose leaves then split and empty. */
  readonly echoes: number
}

/** Takes records in order once they are `wait` behind the frontier, and gives each with its key's values in this run. */
const runs = (events: Stream.Stream<Valued, unknown>, { key, schema, value }: Input, options: Options) => {
  const { echoes, gathers, wait } = options
  const values = Schema.mutable(Schema.Array(value.schema))
  return Operator.unary(events, {
    name: "runs",
    contract: gathers ? Exchange.gather : Exchange.byKey("key"),
    output: { schema: Schema.Tuple([Schema.Int, values]) }
  }, ({ context, input, output }) => {
    const table = context.table({
      name: "values",
      key: key.schema,
      value: values,
      initial: () => [],
      ...gathers && { placement: "first" as const }
    })
    const waiting = context.orderedIndex({
      name: "waiting",
      value: schema,
      placement: gathers ? "first" : { key: "key" }
    })
    const capability = output.initial()
    let done = false
    return () => {
      input.forEach(({ records }) => {
        for (const record of records) {
          waiting.insert(record.at + record.n / 64, record)
          for (let i = 0; i < echoes; i++) {
            waiting.insert(record.at + (i >> 3), { ...record, at: record.at + (i >> 3), n: ~record.n })
          }
        }
      })
      const [frontier = Infinity] = input.frontier.elements
      for (const cursor = waiting.from(-Infinity); !cursor.done && cursor.value.at + wait < frontier; cursor.remove()) {
        if (cursor.value.n < 0) {
          output.session(capability).give([cursor.value.n, []])
          continue
        }
        const id = table.add(cursor.value.key)
        table.get(id).push(cursor.value.value)
        output.session(capability).give([cursor.value.n, [...table.get(id)]])
        if (endsRun(cursor.value)) table.remove(id)
      }
      if (frontier < Infinity || done) return
      done = true
      capability.drop()
    }
  })
}

export default {
  weight: 0.7,
  quick: 3,
  generate(random) {
    const input = generateValued(random)
    const options = { wait: random.pick([0, 2, 9]), gathers: random.below(4) === 3, echoes: random.pick([0, 0, 24]) }
    const partitions = dealOut(random, input.records, 4)
    const lives = generateLives(random, 3).map((life) => options.echoes > 0 ? { ...life, batchSize: 64 } : life)
    const echoes = input.records.flatMap(({ n }) => Array.from({ length: options.echoes }, () => [~n, []]))
    const results = groupBy(input.records, ({ key }) => input.keyName(key)).flatMap((own) =>
      own.map(({ n }, i) => [n, own.slice(own.slice(0, i).findLastIndex(endsRun) + 1, i + 1).map(({ value }) => value)])
    )
    const spelled = (all: ReadonlyArray<unknown>) => all.map((one) => exactly(one)).sort()
    return {
      description: { input: input.description, options, partitions: partitions.length, lives },
      hasLives: true,
      actual: Effect.map(published(runs(play(input.schema, partitions), input, options), lives), spelled),
      expected: spelled([...results, ...echoes])
    }
  }
} satisfies Scenario
