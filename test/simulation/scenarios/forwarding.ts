/** Keys that seldom repeat, whose records go to their owners uncombined as codes of a shared dictionary, and crashes. */
import { Effect, Schema } from "effect"
import { Aggregate, Columnar, Stream, Window } from "effect-dataflow"
import { generateLives, play, published } from "../lives.ts"
import type { Scenario } from "../scenario.ts"

const Hit = Schema.Struct({ at: Schema.Int, user: Schema.String, id: Schema.Int, amount: Schema.Number })
type Hit = typeof Hit.Type

const names = Array.from({ length: 1024 }, (_, id) => id % 3 === 0 ? `u${id}` : `a visitor with the long name ${id} é`)
const aggregate = { count: Aggregate.count, sum: Aggregate.sum<Hit, "amount">("amount") }
/** The rows of a window, a chunk and a batch. Fewer are not read as codes. */
const size = 256

export default {
  weight: 0.7,
  quick: 2,
  generate(random) {
    const [key, slide] = [random.pick(["user", "user", "user", "id"] as const), random.pick([size, size, size / 2, 0])]
    // Stretches in which keys are rare, few, or one, so that forwarding starts and stops.
    const stretch = () => ({ keys: random.pick([1024, 1024, 1024, 1024, 1024, 1024, 4, 1]), salt: random.below(1024) })
    const stretches = [...Array.from({ length: 5 }, stretch), ...random.list(2, stretch)]
    const hits = stretches.flatMap(({ keys, salt }, index) =>
      Array.from({ length: size }, (_, i): Hit => {
        const id = (salt + i * (i + 1) / 2 * 7) % keys
        // Without a window, each time is a group of its own.
        return { at: size * index + (slide === 0 ? 0 : i), user: names[id], id, amount: (salt + i) % 9 / 4 }
      })
    )
    const renewal = random.pick([Infinity, Infinity, 4])
    const columns = (rows: ReadonlyArray<Hit>) => {
      const numbers = (field: "at" | "id" | "amount") => Float64Array.from(rows, (row) => row[field])
      const dictionary = (rows[0].id + 1) % renewal === 0 ? [...names] : names
      const user = { codes: Uint32Array.from(rows, ({ id }) => id), dictionary }
      return Columnar.make(Hit, { at: numbers("at"), user, id: numbers("id"), amount: numbers("amount") })
    }
    const chunks = stretches.map((_, index) => hits.slice(size * index, size * (index + 1)))
    // A worker sends codes from its third chunk on, so there are few partitions.
    const partitions = random.below(4) < 3 ? [chunks] : [chunks.filter((_, i) => i !== 1), [chunks[1]]]
    const lives = generateLives(random).map((life) => ({
      ...life,
      workers: life.workers + 1,
      container: random.pick(["columnar", "columnar", "columnar", life.container] as const),
      batchSize: size
    }))
    const timed = play(Hit, partitions, { columns })
    const totals: Stream.Stream<Record<string, unknown>, unknown> = slide === 0
      ? Stream.aggregate(timed, { key, aggregate })
      : Window.sliding(timed, size, { slide, key, aggregate })

    const groups = new Map<string, [count: number, sum: number]>()
    for (const hit of hits) {
      for (let start = hit.at - hit.at % (slide || size); start > hit.at - size; start -= slide || size) {
        const [count, sum] = groups.get(`${start} ${hit[key]}`) ?? [0, 0]
        groups.set(`${start} ${hit[key]}`, [count + 1, sum + hit.amount])
      }
    }
    const actual = Effect.map(
      published(Stream.withTime(totals), lives),
      (rows) =>
        rows.map(({ record, time }) => [record.start ?? time, record[key], record.count, record.sum].join(" ")).sort()
    )
    return {
      description: { key, slide, stretches, renewal, partitions: partitions.length, lives },
      hasLives: true,
      actual,
      expected: Array.from(groups, ([group, total]) => `${group} ${total.join(" ")}`).sort()
    }
  }
} satisfies Scenario
