/** Rows of Parquet into a keyed window: as a struct of primitives, and with one of Effect's own types each. */
import { DuckDBInstance } from "@duckdb/node-api"
import { BigDecimal, Effect, Schema } from "effect"
import { Aggregate, Container, Stream, Window } from "effect-dataflow"
import * as Parquet from "effect-dataflow/node/Parquet"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { type Benchmark, type Contender, scale, timed } from "./harness.ts"
import { unrelated } from "./unrelated.ts"

const rows = Math.round(2_000_000 * scale)

/** Ten rows a second, of 1,000 users. `price` is `cents` as a decimal, and `rebate` is `cents` where that is not 0. */
const generate = async (path: string): Promise<void> => {
  const instance = await DuckDBInstance.create(":memory:", { threads: "1" })
  await (await instance.connect()).run(
    `COPY (
       SELECT epoch_ms(1700000000000 + i * 100) AS "at", 'user' || hash(i) % 1000 AS "user", cents,
         (cents * 0.01)::DECIMAL(12, 2) AS price, nullif(cents, 0) AS rebate,
         CASE WHEN i % 3 = 0 THEN 'Refund' ELSE 'Sale' END AS _tag, CASE WHEN i % 3 = 0 THEN i % 7 END AS reason
       FROM (SELECT i, greatest(0, (hash(i, 1) % 12500)::BIGINT - 2500) AS cents FROM range(${rows}) AS t(i))
     ) TO '${path.replaceAll("'", "''")}' (FORMAT parquet)`
  )
  instance.closeSync()
}

const fields = { at: Schema.Number, user: Schema.String }
const Plain = Schema.Struct({ ...fields, cents: Schema.Int })
class Sale extends Schema.Class<Sale>("Sale")(Plain.fields) {}
const Event = Schema.TaggedUnion({ Sale: Plain.fields, Refund: { ...Plain.fields, reason: Schema.Int } })

type Total = number | BigDecimal.BigDecimal | null
type Totals = Stream.Stream<{ readonly count: number; readonly total: Total }, unknown>

const read = <A extends { readonly at: unknown }>(path: string, schema: Schema.Codec<A, unknown>) =>
  Stream.fromSource(Parquet.source(path, schema), { eventTime: "at" as never })

const count = Aggregate.count

const jobs: Record<string, (path: string) => Totals> = {
  struct: (path) =>
    read(path, Plain).pipe(
      Window.tumbling("1 hour", { key: "user", aggregate: { count, total: Aggregate.sum("cents") } })
    ),
  class: (path) =>
    read(path, Sale).pipe(
      Window.tumbling("1 hour", { key: "user", aggregate: { count, total: Aggregate.sum("cents") } })
    ),
  "date-time": (path) =>
    read(path, Schema.Struct({ ...Plain.fields, at: Schema.DateTimeUtc })).pipe(
      Window.tumbling("1 hour", { key: "user", aggregate: { count, total: Aggregate.sum("cents") } })
    ),
  optional: (path) =>
    read(path, Schema.Struct({ ...fields, rebate: Schema.optional(Schema.Int) })).pipe(
      Window.tumbling("1 hour", { key: "user", aggregate: { count, total: Aggregate.sum("rebate") } })
    ),
  option: (path) =>
    read(path, Schema.Struct({ ...fields, rebate: Schema.Option(Schema.Int) })).pipe(
      Window.tumbling("1 hour", { key: "user", aggregate: { count, total: Aggregate.sum("rebate") } })
    ),
  decimal: (path) =>
    read(path, Schema.Struct({ ...fields, price: Schema.BigDecimal })).pipe(
      Window.tumbling("1 hour", { key: "user", aggregate: { count, total: Aggregate.sum("price") } })
    ),
  union: (path) =>
    read(path, Event).pipe(
      Window.tumbling("1 hour", { key: "user", aggregate: { count, total: Aggregate.sum("cents") } })
    )
}

const centsOf = (total: Total): number =>
  BigDecimal.isBigDecimal(total) ? Number(BigDecimal.scale(total, 2).value) : total ?? 0

const contender = (job: (path: string) => Totals): Contender => ({
  async prepare() {
    const folder = mkdtempSync(join(tmpdir(), "dataflow-schemas-"))
    const path = join(folder, "sales.parquet")
    await generate(path)
    const run = <A>(effect: Effect.Effect<A, unknown>) =>
      Effect.runPromise(Effect.provide(effect, Container.layerColumnar))
    await run(Stream.runDrain(unrelated()))
    const work = async () => {
      const windows = await run(Stream.runCollect(job(path)))
      const sum = (of: (window: typeof windows[number]) => number) => windows.reduce((sum, row) => sum + of(row), 0)
      return { windows: windows.length, rows: sum((row) => row.count), cents: sum((row) => centsOf(row.total)) }
    }
    return { run: () => timed(rows, work), close: async () => rmSync(folder, { recursive: true }) }
  }
})

const changed = Object.keys(jobs).slice(1)

export default {
  units: { time: "ns/row" },
  contenders: Object.fromEntries(Object.entries(jobs).map(([name, job]) => [name, contender(job)])),
  ratios: (of) => ({
    ...Object.fromEntries(changed.map((name) => [`${name}/struct`, { value: of("struct") / of(name) }])),
    "slowest/struct": { value: of("struct") / Math.max(...changed.map((name) => of(name))), atLeast: 0.5 }
  })
} satisfies Benchmark
