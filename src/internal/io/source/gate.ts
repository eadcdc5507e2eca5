/**
 * The operator that turns watermarks into a frontier, and sorts records into those on time, late and rejected.
 *
 * Its inputs do not reach its outputs, so its own capabilities are all that holds time back. Every record that it sends
 * on time has an event time at or after them: one that has not is late, whatever its partition's watermark says.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Columnar from "../../../Columnar.ts"
import * as Container from "../../../Container.ts"
import type { Capability, Context, Input, Logic, Output } from "../../../Operator.ts"
import { RowError, type Source } from "../../../Source.ts"
import { admitted, layoutOfSchema, takesBothForms, Unchecked } from "../../container/index.ts"
import { expectedTime } from "../../operators/record/index.ts"
import { describeValue } from "../../value/index.ts"
import { type Delivery, type Mark, meaningOf, type Portion, type Timing } from "./delivery.ts"
import { declareFieldsRead } from "./fieldsRead.ts"
import { judge, Verdict } from "./times.ts"
import { type Relay, relayOf, type Turn } from "./turns.ts"

const lateRecords: Metric.Counter<number> = Metric.counter("dataflow_late_records", {
  description: "Records that came after their source's watermark had passed them",
  incremental: true
})

export interface GatePorts<A> {
  readonly context: Context<number>
  readonly inputs: {
    readonly deliveries: Input<never, number, Delivery<A>>
    readonly marks?: Input<Mark, number, unknown>
    readonly turns?: Input<Turn, number, unknown>
  }
  readonly outputs: {
    readonly records: Output<A, number, unknown>
    readonly late: Output<A, number, unknown>
    readonly rejected: Output<RowError, number, unknown>
  }
}

interface Reports {
  late(count: number): void
  fail(error: RowError): void
}

type Send = (batch: unknown, capability: Capability<number>) => void

/** Sends batches of one type whole if the output takes that type, and otherwise through a compiled conversion. */
const sender = <A>(
  schema: Schema.Schema<A>,
  from: Container.Container<A, unknown>,
  output: Output<A, number, unknown>
): Send => {
  const to = output.containerType as Container.Container<A, unknown>
  if (takesBothForms(to)) {
    const layout = layoutOfSchema(schema)
    return (batch, capability) =>
      output.session(capability).giveContainer(Array.isArray(batch) ? new Unchecked(layout, batch) : batch)
  }
  if (to.name === from.name) {
    return (batch, capability) => output.session(capability).giveContainer(admitted(from, batch))
  }
  const convert = Container.convert(from, to)
  return (batch, capability) => {
    // Columns check their own records, and a builder of the user's may not.
    for (const converted of convert(to.view === undefined ? admitted(from, batch) : batch)) {
      output.session(capability).giveContainer(converted)
      to.release(converted)
    }
  }
}

/** One of the two forms that chunks come in. */
interface Form<A> {
  readonly type: Container.Container<A, unknown>
  readonly records: Send
  readonly late: Send
}

class Gate<A> {
  private readonly ports: GatePorts<A>
  private readonly timing: Timing
  private readonly reports: Reports
  private readonly rows: Form<A>
  private readonly columns: Form<A>
  private readonly held: Record<keyof GatePorts<A>["outputs"], Capability<number>>
  /** By worker. */
  private readonly marks: Array<Mark>
  private readonly fieldsRead: ReadonlySet<string> | undefined
  private readonly relay: Relay
  private failed: boolean = false

  constructor(schema: Schema.Schema<A>, timing: Timing, ports: GatePorts<A>, reports: Reports) {
    const { context, outputs: { late, records, rejected } } = ports
    const options = Container.makeOptions({ batchSize: context.batchSize })
    const formOf = (type: Container.Container<A, unknown>): Form<A> => ({
      type,
      records: sender(schema, type, records),
      late: sender(schema, type, late)
    })
    const start = timing._tag === "None" ? context.timestamp.initial : context.timestamp.minimum
    this.ports = ports
    this.timing = timing
    this.reports = reports
    this.fieldsRead = declareFieldsRead(schema, timing, context, ports.outputs)
    this.relay = Object.assign(relayOf(context, timing), { diverts: rejected.hasReaders })
    this.rows = formOf(Container.array(schema, options))
    this.columns = formOf(Container.columnar(schema, options))
    this.held = { records: records.initial(start), late: late.initial(start), rejected: rejected.initial(start) }
    this.marks = Array.from({ length: context.peers }, () => ({ least: start, greatest: start, finished: false }))
    // Windows up to the least of these have closed, whichever partitions a worker has after a restore.
    context.state({
      name: "watermark",
      meaning: meaningOf(timing),
      schema: Schema.Number,
      placement: "everywhere",
      save: () => [this.own.finished ? Infinity : this.held.records.time],
      restore: (times) => this.advanceTo(times.length === 0 ? start : Math.min(...times))
    })
  }

  readonly run = (): void => {
    const { context, inputs } = this.ports
    inputs.turns?.forEach(({ records }) => {
      for (const turn of records) this.relay.partitions.get(turn.progress.partition)?.hear(turn)
    })
    inputs.marks?.forEach(({ records, sender }) => {
      // This worker's own mark counts only in its place among the deliveries.
      if (sender !== context.worker) this.marks[sender] = records[records.length - 1]
    })
    inputs.deliveries.forEach(({ container: { mark, portion } }) => {
      if (this.timing._tag === "Processing" && !mark.finished) this.advanceTo(mark.least)
      if (portion !== undefined && !this.failed) this.admit(portion)
      this.marks[context.worker] = mark
      this.advance()
    })
    this.advance()
    // Staying busy until the failure ends the run keeps a checkpoint from saving a position past the bad row.
    if (this.failed) context.activate()
  }

  private get own(): Mark {
    return this.marks[this.ports.context.worker]
  }

  /** With only idle partitions it follows the slowest worker that has others, or else the furthest partition. */
  private advance(): void {
    if (this.failed) return
    if (this.own.finished) return Object.values(this.held).forEach((capability) => capability.drop())
    if (this.own.least < Infinity) return this.advanceTo(this.own.least)
    const least = Math.min(...this.marks.map((mark) => mark.least))
    this.advanceTo(least < Infinity ? least : Math.max(...this.marks.map((mark) => mark.greatest)))
  }

  private advanceTo(time: number): void {
    if (time <= this.held.records.time) return
    for (const capability of Object.values(this.held)) capability.downgrade(Math.min(time, Number.MAX_SAFE_INTEGER))
  }

  private admit(portion: Portion<A>): void {
    const { held, timing } = this
    const { chunk, times } = portion
    const [form, batch] = "records" in chunk ? [this.rows, chunk.records] : [this.columns, chunk.columns]
    chunk.rejected?.forEach((error) => this.reject(error))
    if (timing._tag !== "Event") return form.records(batch, held.records)
    const verdicts = judge(times!, Math.max(portion.watermark, held.records.time), timing.disorder)
    if (verdicts === undefined) return form.records(batch, held.records)
    const parts = form.type.partition(batch, verdicts, 3)
    const [onTime, late, invalid] = parts
    if (onTime !== undefined) form.records(onTime, held.records)
    if (late !== undefined) {
      this.reports.late(form.type.count(late))
      if (this.ports.outputs.late.hasReaders) form.late(late, held.late)
    }
    let row = -1
    for (const record of invalid === undefined ? [] : this.recordsOf(form, invalid)) {
      row = verdicts.indexOf(Verdict.invalid, row + 1)
      const place = chunk.locate?.(row) ?? { source: portion.partition, line: portion.offset + row + 1 }
      this.reject(timeless(record, timing.field, place))
    }
    for (const part of parts) if (part !== undefined) form.type.release(part)
  }

  /** Columns that nothing reads may be blank, and no record can be built from those. */
  private recordsOf(form: Form<A>, batch: unknown): ReadonlyArray<unknown> {
    if (form === this.rows || this.fieldsRead === undefined) return form.type.read(batch)
    const columns = batch as Columnar.Columns<Record<string, unknown>>
    const fields = Array.from(this.fieldsRead, (name) => [name, Columnar.values(columns, name)] as const)
    return Array.from(
      { length: columns.length },
      (_, row) => Object.fromEntries(fields.map(([name, values]) => [name, values[row]]))
    )
  }

  private reject(error: RowError): void {
    const { rejected } = this.ports.outputs
    if (rejected.hasReaders) return rejected.session(this.held.rejected).give(error)
    if (!this.failed) this.reports.fail(error)
    this.failed = true
  }
}

const timeless = (record: unknown, field: string, place: Pick<RowError, "source" | "line">): RowError =>
  new RowError({
    ...place,
    field,
    reason: `an event time must be ${expectedTime}, not ${describeValue((record as Record<string, unknown>)[field])}`,
    text: JSON.stringify(record, (_, value: unknown) => typeof value === "bigint" ? String(value) : value)
  })

export const gate = <A>(
  source: Source<A, unknown, unknown>,
  timing: Timing,
  ports: GatePorts<A>
): Effect.Effect<Logic, RowError, Scope.Scope> =>
  Effect.gen(function*() {
    const { context, outputs } = ports
    const services = yield* Effect.context()
    const counter = Metric.withAttributes(lateRecords, { source: context.name })
    const [failure, firstLost] = [yield* Deferred.make<never, RowError>(), yield* Deferred.make<void>()]
    let lost = 0
    const warn = (message: () => string): Effect.Effect<void> =>
      Effect.suspend(() => lost === 0 ? Effect.void : Effect.logWarning(`${context.name}: ${message()}`))
    yield* context.fork(Deferred.await(failure))
    yield* context.fork(Effect.andThen(
      Deferred.await(firstLost),
      warn(() => "late records are being left out; allow more `disorder`, or read the source's `late` stream")
    ))
    yield* Effect.addFinalizer(() => warn(() => `late records left out on worker ${context.worker}: ${lost}`))
    return new Gate(source.schema, timing, ports, {
      fail: (error) => context.later(() => Deferred.doneUnsafe(failure, Effect.fail(error))),
      late: (count) => {
        counter.updateUnsafe(count, services)
        if (outputs.late.hasReaders) return
        if (lost === 0) context.later(() => Deferred.doneUnsafe(firstLost, Effect.void))
        lost += count
      }
    }).run
  })
