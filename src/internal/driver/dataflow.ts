/** Dataflows with named inputs and outputs, and the graphs that they and lone streams are run as. */
import { type Pipeable, pipeArguments } from "effect/Pipeable"
import * as Record from "effect/Record"
import type { Sink } from "../../Sink.ts"
import type { RowError } from "../../Source.ts"
import { type AnyStream, isStream, type JobCall, portOf, returnedBy, type Stream } from "../engine/graph/index.ts"
import type { OperatorContext, Terminal } from "../engine/runtime/index.ts"
import { type EventTimeOptions, withEventTime } from "../io/source/index.ts"
import { source, type SourceOptions } from "../operators/record/index.ts"
import { outputEnd, probeEnd, sinkEnd } from "./ends.ts"
import type { Execution, Runnable } from "./execution.ts"
import { Inlet } from "./inlet.ts"
import type { Outlet } from "./outlet.ts"

const InputTypeId = "~effect-dataflow/Input"

/** A stream that the program feeds while the dataflow runs. */
export interface Input<out A, out T = number, out C = unknown> extends Stream<A, never, never, T, C> {
  readonly [InputTypeId]: typeof InputTypeId
}

/** Inputs by name. */
export type Inputs = Readonly<Record<string, Input<unknown, unknown>>>

/** Streams by name. */
export type Streams = Readonly<Record<string, AnyStream>>

/** Results of `Stream.writeTo`, by name. */
export type Sinks = Readonly<Record<string, Stream<never, unknown, unknown, unknown>>>

/** Streams that run together, under the names that their handles will have. */
export interface Dataflow<
  out I extends Inputs,
  out O extends Streams,
  out P extends Streams,
  out S extends Streams = {}
> extends Pipeable {
  readonly name: string | undefined
  readonly inputs: I
  readonly outputs: O
  readonly probes: P
  readonly sinks: S
}

/** Anything that can be run. */
export type Description = AnyStream | Dataflow<Inputs, Streams, Streams, Streams>

/** An input whose records' event times move it on, with the streams of those that are not on time. */
export interface EventTimeInput<out A, out C = unknown> extends Input<A, number, C> {
  /** Records that came after its watermark. If nothing reads them, they are warned about. */
  readonly late: Stream<A>
  /** Records without a valid event time. If nothing reads them, the first fails the run. */
  readonly rejected: Stream<RowError>
}

/** What an input holds, and where it starts. */
export interface InputOptions<A, T = number, C = unknown> extends SourceOptions<A, T, C> {
  /** The time that it starts at, if not the initial one. */
  readonly start?: NoInfer<T> | undefined
}

/** An input. Its records enter on worker 0, from where an exchange can spread them. */
export const input: {
  /** Its watermark is the latest event time that it has had, less `disorder`, or the time that it is advanced to. */
  <A, C = unknown>(
    options: InputOptions<A, number, C> & EventTimeOptions<NoInfer<A>> & { readonly eventTime: string }
  ): EventTimeInput<A, C>
  <A, T = number, C = unknown>(options?: InputOptions<A, T, C>): Input<A, T, C>
} = (options: InputOptions<unknown, unknown> & EventTimeOptions<never> = {}): never => {
  const { container, disorder, eventTime, name = "input", schema, timestamp } = options
  const timesItself = eventTime !== undefined || disorder !== undefined
  const { start = timesItself ? Number.MIN_SAFE_INTEGER : undefined } = options
  const sent: AnyStream = source(
    { name, timestamp, output: { schema, container } },
    ({ context, output }) => {
      const declared = (context as unknown as OperatorContext).declaring()
      declared.keptByDriver = true
      if (context.worker > 0) return () => {}
      return context.local(stream, () => Object.assign(new Inlet(context, output as never, start), { timesItself })).run
    }
  )
  const stream: AnyStream = timesItself ? withEventTime(sent as Stream<never>, name, options as never) : sent
  return Object.assign(stream, { [InputTypeId]: InputTypeId }) as never
}

/** Names what a dataflow is fed by, what is read from it, what is only watched, and what it writes to. */
export const make = <I extends Inputs = {}, O extends Streams = {}, P extends Streams = {}, S extends Sinks = {}>(
  parts: {
    readonly name?: string
    readonly inputs?: I
    /** Their records are brought to the program. */
    readonly outputs?: O
    /** They are run, and only their frontiers are brought to the program. */
    readonly probes?: P
    /** Results of `Stream.writeTo`. */
    readonly sinks?: S
  }
): Dataflow<I, O, P, S> => ({
  name: parts.name,
  inputs: parts.inputs ?? {} as I,
  outputs: parts.outputs ?? {} as O,
  probes: parts.probes ?? {} as P,
  sinks: parts.sinks ?? {} as S,
  pipe() {
    return pipeArguments(this, arguments)
  }
})

/** The call that returned each description. Other threads can make only such a description again. */
const jobCalls: WeakMap<Description, JobCall> = new WeakMap()

/** Marks a description, and so whatever is built on its streams, as the result of a job. */
export const markAsJob = (description: Description, call: JobCall): void => {
  jobCalls.set(description, call)
  const streams = isStream(description)
    ? [description]
    : [...Object.values({ ...description.probes, ...description.outputs }), ...Object.values(description.sinks)]
  for (const stream of streams) returnedBy.set(portOf(stream).node, call)
}

/** A dataflow ready to run. */
export interface Prepared extends Runnable {
  readonly description: Description
  /** It is a dataflow with handles, and not a lone stream. */
  readonly live: boolean
  readonly inputs: Streams
  readonly outputs: Streams
  readonly probes: Streams
  /** Of `Stream.runInto`, by the name of the output that feeds it. The program reads the other outputs. */
  readonly sinks: ReadonlyMap<string, Sink<unknown, unknown>>
}

/** The handle that worker 0 keeps for an input, output or probe of a prepared dataflow. */
export const handleOf = <H extends Inlet | Outlet>({ instances: [leader] }: Execution, stream: AnyStream): H =>
  leader.locals.get(stream) as H

export const prepare = (
  description: Description,
  terminal: Terminal,
  sinks: Prepared["sinks"] = new Map()
): Prepared => {
  const dataflow: Dataflow<Inputs, Streams, Streams, Streams> = !isStream(description)
    ? description
    : make(terminal === "probe" ? { probes: { probe: description } } : { outputs: { output: description } })
  const { inputs } = dataflow
  const live = !isStream(description)
  const outputs = Record.map(
    dataflow.outputs,
    (stream, name) => live ? outputEnd(stream, name) : sinkEnd(stream, name, terminal === "wholeTimes")
  )
  const probes = Record.map(dataflow.probes, probeEnd)
  const job = jobCalls.get(description)
  const roots = [inputs, outputs, probes, dataflow.sinks].flatMap((streams) =>
    Object.values(streams).map((stream) => portOf(stream).node)
  )
  const name = dataflow.name ?? job?.name ?? "dataflow"
  return { name, description, live, job, terminal, roots, inputs, outputs, probes, sinks }
}
