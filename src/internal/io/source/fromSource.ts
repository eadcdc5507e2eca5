/** A source as streams: one operator reads its partitions, and a second turns their watermarks into a frontier. */
import type * as Duration from "effect/Duration"
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import { RowError, type Source } from "../../../Source.ts"
import type { Stream } from "../../engine/graph/index.ts"
import { revivable } from "../../engine/runtime/index.ts"
import { durationOf, markPulled, type Named, reachOf, type TimeField } from "../../operators/record/index.ts"
import { describeShape, shapeOf } from "../../value/index.ts"
import { deliveries, Mark, type Timing } from "./delivery.ts"
import { gate, type GatePorts } from "./gate.ts"
import { reader, type ReaderOutputs } from "./reader.ts"
import { sharingOf, turnSchema } from "./turns.ts"

revivable.set("RowError", RowError)

/** Where a source's records get their time. With neither kind, all are at time 0. */
export interface FromSourceOptions<A> extends Named {
  /** The field that holds each record's time. */
  readonly eventTime?: TimeField<A> | undefined
  /** How far a record may be behind the latest one before it in its partition, and not be late. Zero by default. */
  readonly disorder?: Duration.Input | undefined
  /** How long a partition may be silent before event time goes on without it. For ever by default. */
  readonly idleTimeout?: Duration.Input | undefined
  /** Gives records the Clock's time as their timestamp. While none come, time advances at this interval. */
  readonly processingTime?: Duration.Input | undefined
}

/** The records of a source that are on time, with the streams of those that are not among them. */
export interface SourceStream<out A, out E = never, out R = never> extends Stream<A, E | RowError, R> {
  /** Records that came after their watermark. If nothing reads them, they are warned about. */
  readonly late: Stream<A, E | RowError, R>
  /** Rows that could not be decoded. If nothing reads them, the first fails the run. */
  readonly rejected: Stream<RowError, E, R>
}

const checkTimeField = <A>(source: Source<A, unknown, unknown>, field: string): void => {
  const shape = shapeOf(Key.resolve(field as keyof A & string, source.schema).schema)
  const members = shape._tag === "Union" ? shape.members : [shape]
  if (members.some(({ _tag }) => /^(Number|Date.*|Data|Opaque|Suspend|Option)$/.test(_tag))) return
  throw new Error(`the event time "${field}" must be a number, a Date or a DateTime, but it is ${describeShape(shape)}`)
}

const timingOf = <A>(source: Source<A, unknown, unknown>, options: FromSourceOptions<A>): Timing => {
  const { disorder, eventTime, idleTimeout, processingTime } = options
  if (eventTime === undefined) {
    if (disorder !== undefined || idleTimeout !== undefined) throw new Error("disorder and idleTimeout need eventTime")
    if (processingTime === undefined) return { _tag: "None" }
    return { _tag: "Processing", tick: durationOf("processingTime", processingTime, 1) }
  }
  if (processingTime !== undefined) throw new Error("give eventTime or processingTime, not both")
  checkTimeField(source, eventTime)
  const idle = reachOf("idleTimeout", idleTimeout ?? Infinity, 1)
  return {
    _tag: "Event",
    field: eventTime,
    disorder: reachOf("disorder", disorder ?? 0, 0),
    idle: idle === Infinity ? undefined : idle
  }
}

const describe = <A, E, R>(source: Source<A, E, R>, name: string, timing: Timing): SourceStream<A, E, R> => {
  const { schema } = source
  const event = timing._tag === "Event" ? timing : undefined
  const read = Operator.make(
    {
      name: `read ${name}`,
      inputs: {},
      outputs: {
        deliveries: { container: deliveries },
        marks: { schema: Mark },
        turns: { schema: turnSchema(source.position ?? Schema.Null) }
      }
    },
    ({ context, outputs }) => reader(source, timing, context, outputs as unknown as ReaderOutputs<A>)
  )
  markPulled(read.deliveries)
  const { late, records, rejected } = Operator.make(
    {
      name,
      inputs: {
        deliveries: read.deliveries,
        ...event?.idle !== undefined && { marks: read.marks },
        ...sharingOf(source, timing) && { turns: read.turns }
      } as typeof read,
      contracts: { marks: Exchange.broadcast, turns: Exchange.broadcast },
      outputs: { records: { schema, eventTime: event?.field }, late: { schema }, rejected: { schema: RowError } },
      summaries: {}
    },
    (ports) => gate(source, timing, ports as unknown as GatePorts<A>)
  )
  return Object.assign(records, { late, rejected }) as unknown as SourceStream<A, E, R>
}

export const fromSource = <A, E, R>(
  source: Source<A, E, R>,
  options: FromSourceOptions<NoInfer<A>> = {}
): SourceStream<A, E, R> => {
  const name = options.name ?? source.name
  const stream = Operator.checked(name, undefined, () => describe(source, name, timingOf(source, options)))
  // Options that were refused leave one stream, which fails to start.
  return stream.late === undefined ? Object.assign(stream, { late: stream, rejected: stream }) : stream
}
