/** A source as streams: one operator reads its partitions, and a second turns their watermarks into a frontier. */
import type * as Duration from "effect/Duration"
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import { Gap, RowError, type Source } from "../../../Source.ts"
import type { Stream } from "../../engine/graph/index.ts"
import { revivable } from "../../engine/runtime/index.ts"
import {
  durationOf,
  inMicros,
  markEndless,
  markPulled,
  type Named,
  reachOf,
  type TimeField
} from "../../operators/record/index.ts"
import { describeShape, shapeOf } from "../../value/index.ts"
import { buildReader } from "./build.ts"
import { dealSchema } from "./dealer.ts"
import { deliveries, Mark, type Timing } from "./delivery.ts"
import { gate, type GatePorts } from "./gate.ts"
import { checkMembers, endlessness } from "./parts.ts"
import type { ReaderOutputs } from "./reader.ts"
import { sharingOf, turnSchema } from "./turns.ts"

revivable.set("RowError", RowError)

/** Where records have their event time. */
export interface EventTimeOptions<A> {
  /** The field that holds each record's time. */
  readonly eventTime?: TimeField<A> | undefined
  /** How far a record may be behind the latest one before it in its partition, and not be late. Zero by default. */
  readonly disorder?: Duration.Input | undefined
}

/** Where a source's records get their time. With neither kind, all are at time 0. */
export interface FromSourceOptions<A> extends Named, EventTimeOptions<A> {
  /** How long a partition may have nothing to give before event time goes on without it. For ever by default. */
  readonly idleTimeout?: Duration.Input | undefined
  /** While every partition is idle, event time follows the Clock, this far behind it. By default it waits. */
  readonly followClock?: Duration.Input | undefined
  /** A record that is further ahead of the Clock than this is set aside, and moves no watermark. None by default. */
  readonly maxAhead?: Duration.Input | undefined
  /** Gives records the Clock's time as their timestamp. While none come, time advances at this interval. */
  readonly processingTime?: Duration.Input | undefined
}

/** The records of a source that are on time, with the streams of those that are not among them. */
export interface SourceStream<out A, out E = never, out R = never> extends Stream<A, E | RowError, R> {
  /** Records that came after their watermark. If nothing reads them, they are warned about. */
  readonly late: Stream<A, E | RowError, R>
  /** Records that are past `maxAhead`. If nothing reads them, they are warned about. */
  readonly ahead: Stream<A, E | RowError, R>
  /** Rows that could not be decoded. If nothing reads them, the first fails the run. */
  readonly rejected: Stream<RowError, E, R>
  /** Word of records that the source knows it has missed. If nothing reads it, each is a warning. */
  readonly missed: Stream<Gap, E | RowError, R>
}

const checkTimeField = <A>(schema: Schema.Schema<A>, field: string): void => {
  const shape = shapeOf(Key.resolve(field as keyof A & string, schema).schema)
  const members = shape._tag === "Union" ? shape.members : [shape]
  if (members.some(({ _tag }) => /^(Number|Date.*|Data|Opaque|Suspend|Option)$/.test(_tag))) return
  throw new Error(`the event time "${field}" must be a number, a Date or a DateTime, but it is ${describeShape(shape)}`)
}

export const timingOf = <A>(schema: Schema.Schema<A>, options: FromSourceOptions<A>): Timing => {
  const { disorder, eventTime, followClock, idleTimeout, maxAhead, processingTime } = options
  if (eventTime === undefined) {
    if (disorder !== undefined || idleTimeout !== undefined) throw new Error("disorder and idleTimeout need eventTime")
    if (followClock !== undefined || maxAhead !== undefined) throw new Error("followClock and maxAhead need eventTime")
    if (processingTime === undefined) return { _tag: "None" }
    return { _tag: "Processing", tick: durationOf("processingTime", processingTime, 1) }
  }
  if (processingTime !== undefined) throw new Error("give eventTime or processingTime, not both")
  checkTimeField(schema, eventTime)
  const idle = reachOf("idleTimeout", idleTimeout ?? Infinity, 1)
  if (followClock !== undefined && idle === Infinity) {
    throw new Error("followClock needs an idleTimeout, which says when the partitions are idle")
  }
  return {
    _tag: "Event",
    field: eventTime,
    isMicros: inMicros(schema, eventTime),
    disorder: reachOf("disorder", disorder ?? 0, 0),
    idle: idle === Infinity ? undefined : idle,
    followClock: followClock === undefined ? undefined : durationOf("followClock", followClock, 0),
    maxAhead: reachOf("maxAhead", maxAhead ?? Infinity, 0)
  }
}

/** The outputs of an operator that has a `Sorter`, beside that of its records. */
export const asideFormats = <A>(schema: Schema.Schema<A>) => ({
  late: { schema },
  rejected: { schema: RowError },
  ahead: { schema },
  missed: { schema: Gap }
})

const describe = <A, E, R>(source: Source<A, E, R>, name: string, timing: Timing): SourceStream<A, E, R> => {
  const { position = Schema.Null, schema } = source
  const event = timing._tag === "Event" ? timing : undefined
  const read = Operator.make(
    {
      name: `read ${name}`,
      inputs: {},
      outputs: {
        deliveries: { container: deliveries },
        marks: { schema: Mark },
        turns: { schema: turnSchema(position) },
        deals: { schema: dealSchema(source.watch === undefined ? Schema.Null : position) }
      }
    },
    ({ context, outputs }) => buildReader(source, timing, context, outputs as unknown as ReaderOutputs<A>)
  )
  markPulled(read.deliveries)
  markEndless(read.deliveries, endlessness(source))
  const { records, ...aside } = Operator.make(
    {
      name,
      inputs: {
        deliveries: read.deliveries,
        ...event && { marks: read.marks },
        ...sharingOf(source, timing) && source.watch === undefined && { turns: read.turns },
        ...source.watch !== undefined && { deals: read.deals }
      } as typeof read,
      contracts: { marks: Exchange.broadcast, turns: Exchange.broadcast, deals: Exchange.broadcast },
      outputs: { records: { schema, eventTime: event?.field }, ...asideFormats(schema) },
      summaries: {}
    },
    (ports) => gate(source, timing, ports as unknown as GatePorts<A>)
  )
  return Object.assign(records, aside) as unknown as SourceStream<A, E, R>
}

/** Options that were refused leave one stream, which fails to start. It stands for the others too. */
export const withAside = <S extends { readonly late: unknown }>(stream: S): S =>
  stream.late === undefined
    ? Object.assign(stream, { late: stream, ahead: stream, rejected: stream, missed: stream })
    : stream

export const fromSource = <A, E, R>(
  source: Source<A, E, R>,
  options: FromSourceOptions<NoInfer<A>> = {}
): SourceStream<A, E, R> => {
  const name = options.name ?? source.name
  return withAside(Operator.checked(name, undefined, () => {
    checkMembers(source)
    return describe(source, name, timingOf(source.schema, options))
  }))
}
