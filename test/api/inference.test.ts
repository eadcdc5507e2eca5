/** What users get without annotations. The assertions are checked by the compiler, which test/docs runs over this file. */
import { Context, type Effect, Schema } from "effect"
import {
  Aggregate,
  Collection,
  Columnar,
  Container,
  Dataflow,
  type DataflowError,
  Exchange,
  Job,
  Join,
  Loop,
  Operator,
  Source,
  Stream,
  Timestamp,
  View,
  Window,
  Worker
} from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import { inspect } from "node:util"
import { expect, expectTypeOf, it } from "vitest"

const Hit = Schema.Struct({ at: Schema.Date, ip: Schema.String, status: Schema.Int, bytes: Schema.NullOr(Schema.Int) })
type Hit = typeof Hit.Type
const hits = Stream.fromIterable([], { schema: Hit })

class Lookup extends Context.Service<Lookup, (ip: string) => Effect.Effect<string, "unknown">>()("test/Lookup") {}

/** A stream's records, for the compiler to compare. */
const recordsOf = <S extends Stream.Any>(_stream: S) => expectTypeOf<Stream.Success<S>>()

it("takes records from a Schema, and errors and services from sources and effects", () => {
  expectTypeOf(hits).toEqualTypeOf<Stream.Stream<Hit>>()
  const cities = Stream.fromSource(Files.csv("hits.csv", Hit)).pipe(
    Stream.mapEffect((hit) => Lookup.use((find) => find(hit.ip)), { concurrency: 4 })
  )
  expectTypeOf<Stream.Success<typeof cities>>().toEqualTypeOf<string>()
  expectTypeOf<Stream.Error<typeof cities>>().toEqualTypeOf<Files.FileError | Source.RowError | "unknown">()
  expectTypeOf<Stream.Services<typeof cities>>().toEqualTypeOf<Lookup>()
  expectTypeOf(Stream.runCollect(hits)).toEqualTypeOf<Effect.Effect<Array<Hit>, DataflowError.DataflowError>>()

  const job = Job.make("cities", { dataflow: () => cities })
  // @ts-expect-error: the job needs a Layer for its service.
  Worker.entry({ jobs: [job] })
})

it("maps, narrows and concatenates", () => {
  recordsOf(hits.pipe(Stream.map((hit) => hit.bytes), Stream.filter((bytes) => bytes !== null))).toEqualTypeOf<number>()
  recordsOf(Stream.flatMap(hits, (hit) => [hit.ip], { schema: Schema.String })).toEqualTypeOf<string>()
  recordsOf(hits.pipe(Stream.tryMap((hit) => BigInt(hit.ip))).failures).toEqualTypeOf<Stream.Rejected<Hit>>()
  recordsOf(hits.pipe(Stream.concat(Stream.drain(Stream.count(hits))))).toEqualTypeOf<Hit>()
  // @ts-expect-error: the function does not give what the Schema says.
  hits.pipe(Stream.map((hit) => hit.status, { schema: Schema.String }))
  // @ts-expect-error: numbers do not fit a stream of hits.
  hits.pipe(Stream.concat(Stream.count(hits)))
  // @ts-expect-error: the kinds of time differ.
  Stream.concat(hits, Stream.empty({ schema: Hit, timestamp: Timestamp.bigint }))
})

it("builds rows from keys and aggregates", () => {
  const n = Aggregate.count
  recordsOf(hits.pipe(Stream.aggregate({ key: ["ip", "status"], aggregate: { sent: Aggregate.sum("bytes") } })))
    .toEqualTypeOf<{ readonly ip: string; readonly status: number; readonly sent: number | null }>()
  recordsOf(hits.pipe(Stream.aggregate({ key: (hit) => hit.status >= 400, aggregate: { last: Aggregate.max("at") } })))
    .toEqualTypeOf<{ readonly key: boolean; readonly last: Date }>()
  recordsOf(Stream.aggregate(hits, { aggregate: { ips: Aggregate.top(3, { by: "status", value: "ip" }) } }))
    .toEqualTypeOf<{ readonly ips: ReadonlyArray<string> }>()
  recordsOf(hits.pipe(Window.session("1 hour", { key: "ip", time: "at", early: "1 second", aggregate: { n } })))
    .toEqualTypeOf<
      { readonly start: number; readonly end: number; readonly final: boolean; readonly ip: string; readonly n: number }
    >()
  // @ts-expect-error: there is no such field.
  hits.pipe(Stream.aggregate({ key: "address", aggregate: { n } }))
  // @ts-expect-error: text has no sum.
  hits.pipe(Stream.aggregate({ aggregate: { sum: Aggregate.sum("ip") } }))
  // @ts-expect-error: text is not a time.
  Stream.fromSource(Source.fromIterable([], { schema: Hit }), { eventTime: "ip" })
})

it("marks the side of a join that may be missing", () => {
  const users = Stream.fromIterable([{ ip: "", since: 0 }])
  const pairs = hits.pipe(Join.window(users, { on: "ip", size: "1 hour", kind: "left" }))
  expectTypeOf<Stream.Success<typeof pairs>["left"]>().toEqualTypeOf<Hit>()
  expectTypeOf<Stream.Success<typeof pairs>["right"]>().toEqualTypeOf<{ ip: string; since: number } | null>()
  // @ts-expect-error: only one side has this field.
  Join.window(hits, users, { on: "status", size: "1 hour" })
})

it("follows a pinned container", () => {
  type Columns = Stream.Stream<Hit, never, never, number, Columnar.Columns<Hit>>
  const batches = () => [{ time: 0, container: Columnar.fromRecords(Hit, []) }]
  const pinned = hits.pipe(Stream.pin(Container.columnar), Stream.filter((hit) => hit.status > 0))
  const loaded = Stream.fromBatches(batches, { schema: Hit, container: Container.columnar })
  expectTypeOf(pinned).toEqualTypeOf<Columns>()
  expectTypeOf(loaded).toEqualTypeOf<Columns>()
  expectTypeOf(Stream.unpin(pinned)).toEqualTypeOf<Stream.Stream<Hit>>()
  // @ts-expect-error: nothing says what the containers are.
  Stream.fromBatches(batches, { schema: Hit })
  // @ts-expect-error: they are not arrays.
  Stream.fromBatches(batches, { schema: Hit, container: Container.array })
})

it("types an operator's ports, and the time in a loop", () => {
  const ips = hits.pipe(
    Operator.unary({ name: "ips", contract: Exchange.byKey("ip"), output: { schema: Schema.String } }, (ports) => {
      expectTypeOf(ports.input).toEqualTypeOf<Operator.Input<Hit>>()
      expectTypeOf(ports.output).toEqualTypeOf<Operator.Output<string>>()
      return () => {}
    })
  )
  expectTypeOf(ips).toEqualTypeOf<Stream.Stream<string>>()
  const looped = hits.pipe(Loop.iterate((current) => {
    expectTypeOf(current).toEqualTypeOf<Stream.Stream<Hit, never, never, Timestamp.Product<number>>>()
    return { next: current, result: Stream.map(current, (hit) => hit.ip) }
  }))
  expectTypeOf(looped).toEqualTypeOf<Stream.Stream<string>>()
  // @ts-expect-error: there is no such field.
  Operator.sink(hits, { name: "sink", contract: Exchange.byKey("address") }, () => () => {})
})

it("gives handles that can be named by their records alone", () => {
  const log = Collection.input({ schema: Hit })
  const started = Dataflow.start(Dataflow.make({ inputs: { log }, outputs: { log } }))
  type Running = Effect.Success<typeof started>
  expectTypeOf<Running["inputs"]["log"]>().toEqualTypeOf<Dataflow.InputHandle<Collection.Update<Hit>>>()
  expectTypeOf<Running["outputs"]["log"]>().toEqualTypeOf<Dataflow.OutputHandle<Collection.Update<Hit>>>()
  const viewOf = (running: Running) => View.make(running.outputs.log)
  expectTypeOf<Effect.Success<ReturnType<typeof viewOf>>>().toEqualTypeOf<View.View<Hit>>()
  // @ts-expect-error: only an input can be fed.
  Dataflow.make({ inputs: { hits } })
})

it("prints a stream by its operator, without the graph behind it", () => {
  expect(inspect(Stream.drain(hits))).toBe("{ _id: 'effect-dataflow/Stream', operator: 'drain' }")
})
