/** Where few keys repeat, records go to their keys' owners uncombined, and the answer is the same. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Allocation, Columnar, Container, Source, Stream, Window } from "effect-dataflow"
import { Codebook, Dictionaries } from "effect-dataflow/internal/operators/aggregate/codebook"
import { Keys, Rows } from "effect-dataflow/internal/operators/aggregate/shipments"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { containers } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"

const Hit = Schema.Struct({ at: Schema.Int, user: Schema.String, id: Schema.Int, amount: Schema.Number })
const names = Array.from({ length: 900 }, (_, id) => id % 3 === 0 ? `u${id}` : `a visitor with the long name ${id} é`)
const aggregate = { count: Aggregate.count, sum: Aggregate.sum<typeof Hit.Type, "amount">("amount") }

// In 37, records are forwarded to a pane that has been shipped, and it closes while the next shipping is paused.
const seeds = new Set([...Array.from({ length: Number(process.env.SEEDS ?? 8) }, (_, seed) => seed), 37])

it.each([...seeds])("seed %i", async (seed) => {
  const { below, pick } = random(seed)
  // Batches of under 256 rows lose their codes on the way to a window.
  const [keys, size, chunk, batchSize] = seed % 2 === 0 ? [900, 800, 256, 32] : [300, 200, 40, 8]
  const [workers, key, slide] = [2 + below(3), pick(["user", "user", "id"] as const), pick([size, size, size / 2, 0])]
  // Stretches in which keys are rare, few, or mostly one, so that forwarding starts and stops.
  const spreads = Array.from({ length: 8 }, () => pick([() => below(keys), () => below(keys), () => below(4), () => 7]))
  const disorder = pick([0, 30])
  const hits = Array.from({ length: 8 * size }, (_, i) => {
    const id = spreads[Math.floor(i / size)]()
    return { at: i + disorder - below(disorder + 1), user: names[id], id, amount: below(100) / 4 }
  })
  const chunks = Array.from({ length: hits.length / chunk }, (_, i) => {
    const rows = hits.slice(chunk * i, chunk * (i + 1))
    const numbers = (field: "at" | "id" | "amount") => Float64Array.from(rows, (row) => row[field])
    const user = { codes: Uint32Array.from(rows, ({ id }) => id), dictionary: below(10) === 0 ? [...names] : names }
    const columns = Columnar.make(Hit, { at: numbers("at"), user, id: numbers("id"), amount: numbers("amount") })
    return { columns, position: undefined }
  })
  const source = Source.make({
    name: "hits",
    schema: Hit,
    position: undefined,
    partitions: Effect.succeed(Array.from({ length: workers }, (_, part) => String(part))),
    read: (part) => EffectStream.fromArray(chunks.filter((_, i) => i % workers === Number(part)))
  })
  const timed = Stream.fromSource(source, { eventTime: "at", disorder })
  const totals: Stream.Stream<Record<string, unknown>, unknown> = slide === 0
    ? Stream.aggregate(Stream.fromSource(source), { key, aggregate })
    : Window.sliding(timed, size, { slide, key, aggregate })
  const rows = await Testing.simulate(Stream.runCollect(totals), { seed, workers }).pipe(
    Effect.provide([pick(Object.values(containers)), Container.layerBatchSize(batchSize), Allocation.layerChecking]),
    Effect.runPromise
  )

  const expected = new Map<string, [number, number]>()
  for (const hit of hits) {
    const starts = slide === 0
      ? [undefined]
      : [0, size / 2].map((back) => hit.at - hit.at % slide - back).slice(0, size / slide)
    for (const group of starts.map((start) => `${start} ${hit[key]}`)) {
      const [count, sum] = expected.get(group) ?? [0, 0]
      expected.set(group, [count + 1, sum + hit.amount])
    }
  }
  expect(rows.map((row) => [row.start, row[key], row.count, row.sum].map(String).join(" ")).sort())
    .toEqual(Array.from(expected, ([group, total]) => `${group} ${total.join(" ")}`).sort())
})

it("sends each key once, and again only after its owners' dictionaries have been started over", () => {
  const dictionary = Array.from({ length: 40 }, (_, i) => String(i).padEnd(1 << 19, "x"))
  const [codebook, owners, targets] = [new Codebook(3), [0, 1, 2].map(() => new Dictionaries()), new Uint16Array(4)]
  const { allocator } = Container.makeOptions() as never as { allocator: never }
  const send = (codes: Array<number>) => {
    if (!codebook.route({ codes: Uint32Array.from(codes), dictionary }, 4, targets)) return undefined
    return codes.reduce((entries, code, row) => {
      const rows = new Rows(allocator, targets[row], 1, 0, Keys.codes)
      codebook.fill(rows, Uint32Array.of(row), 0)
      const keys = owners[rows.owner].keysOf(rows, 0)
      expect(keys.dictionary[keys.codes[0]] === dictionary[code]).toBe(true)
      return entries + rows.entries.length
    }, 0)
  }
  const fours = Array.from({ length: 9 }, (_, i) => [4 * i, 4 * i + 1, 4 * i + 2, 4 * i + 3])
  // A dictionary is taken up when it is met for the second time.
  expect([fours[0], fours[0], fours[0], [0, 4, 4, 1]].map(send)).toEqual([undefined, 4, 0, 1])
  expect(fours.slice(1).map(send)).toEqual([3, 4, 4, 4, 4, 4, 4, 4])
  expect([fours[0], fours[0], fours[0]].map(send)).toEqual([undefined, 4, 0])
})
