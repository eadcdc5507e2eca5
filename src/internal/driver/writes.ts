/** `write`: records for several inputs as one commit, under an id, and the wait until outputs show it. */
import * as Effect from "effect/Effect"
import * as Timestamp from "../../Timestamp.ts"
import { layoutOfSchema, recordConformerOf } from "../container/index.ts"
import { type AnyStream, type Node, portOf } from "../engine/graph/index.ts"
import { describeValue, refuse } from "../value/index.ts"
import { handleOf, type Prepared } from "./dataflow.ts"
import type { Execution } from "./execution.ts"
import { Ids, longestId } from "./ids.ts"
import type { Outlet } from "./outlet.ts"
import { rejected, type Target } from "./targets.ts"

/** What identifies a write, and what it waits for. */
export interface WriteOptions {
  /** A write whose id is still remembered changes nothing, whatever its records. From 1 to 256 characters. */
  readonly id?: string | undefined
  /**
   * `"visible"`, the default, also waits until the outputs and probes that the inputs feed have passed the write's time,
   * apart from those that go by event time.
   */
  readonly until?: "visible" | "durable" | undefined
}

/** A write that has been made. */
export interface Written {
  /** The time of its records, which is complete. Writes made together may share one. */
  readonly time: number
  /** Its id had been written before, at that time. */
  readonly repeated: boolean
}

/** A write that is in the log and not yet in a checkpoint, or the records of one `send`, `insert` or `remove`. */
export interface LoggedWrite<Records = Readonly<Record<string, ReadonlyArray<unknown> | undefined>>, T = unknown> {
  readonly id: string | undefined
  readonly time: T
  /** By input. */
  readonly records: Records
}

export interface WriteSettings {
  readonly rememberIds: number
  readonly skip: ((write: LoggedWrite) => boolean) | undefined
}

/** A `Map` that loses an entry for each that it gains needs twice the room, and V8 gives it 2^24 at most. */
const mostIds = 8_000_000

export const settingsOf = (
  { rememberIds = 100_000, skip }: Partial<{ [K in keyof WriteSettings]: WriteSettings[K] | undefined }>
): WriteSettings => {
  if (Number.isInteger(rememberIds) && rememberIds >= 1 && rememberIds <= mostIds) return { rememberIds, skip }
  throw new RangeError(`\`rememberIds\` must be from 1 to 8 million, not ${rememberIds}`)
}

export type Changes = ReadonlyArray<readonly [target: Target, records: Iterable<unknown>]>

/** Where writes go: straight into the inputs, or through a log. It is called within the step that runs its result. */
export interface Writer {
  write(changes: Changes, id: string | undefined): Effect.Effect<Written, unknown>
}

/** The latest time that a counted input is at. If none is open, the first that is written to says. */
export const timeOfWrite = (
  targets: ReadonlyArray<Target>,
  changes: Changes,
  timesOf: (target: Target) => ReadonlyArray<unknown>
): number => {
  let time = -Infinity
  for (const target of targets) if (target.counted) time = Math.max(time, timesOf(target)[0] as number ?? time)
  return time > -Infinity ? time : timesOf(changes[0][0])[0] as number ?? time
}

/** An input that goes by event time takes a write's records where it is, since they bring their own times. */
export const timeIn = ({ counted }: Target, times: ReadonlyArray<unknown>, ofWrite: number): unknown =>
  counted ? ofWrite : times[0]

/** Why these inputs cannot be written to at this time. */
export const refusalOfWrite = (
  changes: Changes,
  time: number,
  timesOf: (target: Target) => ReadonlyArray<unknown>
): Effect.Effect<never, unknown> | undefined => {
  for (const [target] of changes) {
    const times = timesOf(target)
    const refusal = target.inlet.refusal(timeIn(target, times, time), times)
    if (refusal !== undefined) return refusal
  }
  if (time + 1 > time) return undefined
  return rejected(
    changes[0][0].name,
    refuse(`a write cannot complete the time ${time}, as adding 1 does not change it`)
  )
}

/** Without a log. Nothing comes between its steps, so each write is whole and has a time of its own. */
export const directWriter = (targets: ReadonlyArray<Target>, { rememberIds }: WriteSettings): Writer => {
  const ids = new Ids(rememberIds)
  const timesOf = ({ inlet }: Target): ReadonlyArray<unknown> => inlet.times
  return {
    write(changes, id) {
      const before = id === undefined ? undefined : ids.timeOf(id)
      if (before !== undefined) return Effect.succeed({ time: before, repeated: true })
      const time = timeOfWrite(targets, changes, timesOf)
      const refusal = refusalOfWrite(changes, time, timesOf)
      if (refusal !== undefined) return refusal
      const checked: Array<Array<unknown>> = []
      for (const [{ name, schema }, records] of changes) {
        try {
          const conform = schema === undefined ? (record: unknown) => record : recordConformerOf(layoutOfSchema(schema))
          checked.push(Array.from(records, (record) => conform(record)))
        } catch (cause) {
          return rejected(name, cause)
        }
      }
      if (id !== undefined) ids.add(id, time)
      changes.forEach(([target], at) => target.inlet.put(checked[at], timeIn(target, target.inlet.times, time)))
      for (const { counted, inlet } of targets) if (counted && inlet.times.length > 0) inlet.advance([time + 1])
      const room = Effect.forEach(targets, ({ inlet }) => inlet.room(), { discard: true })
      return Effect.as(room, { time, repeated: false })
    }
  }
}

const upstreamOf = (stream: AnyStream): Set<Node> => {
  const nodes = new Set([portOf(stream).node])
  for (const node of nodes) for (const { from } of node.inputs) nodes.add(from.node)
  return nodes
}

/** The ends whose frontiers follow the times of writes. One that goes by event time might never pass them. */
const endsThatShow = ({ outputs, probes, sinks }: Prepared, targets: ReadonlyArray<Target>): Array<AnyStream> =>
  [...Object.entries(outputs).filter(([name]) => !sinks.has(name)).map(([, end]) => end), ...Object.values(probes)]
    .filter((end) => {
      const upstream = upstreamOf(end)
      const feeding = targets.filter(({ stream }) => upstream.has(portOf(stream).node))
      return feeding.length > 0 && feeding.every(({ counted }) => counted) &&
        ![...upstream].some(({ outputs }) => outputs.some(({ eventTime }) => eventTime !== undefined))
    })

export type Write = (
  records: Readonly<Record<string, Iterable<unknown> | undefined>>,
  options?: WriteOptions
) => Effect.Effect<Written, unknown>

export const writeOf = (
  prepared: Prepared,
  execution: Execution,
  targets: ReadonlyArray<Target>,
  writer: Writer
): Write => {
  const byName = new Map(targets.map((target) => [target.name, target]))
  const outlets = endsThatShow(prepared, targets).map((end) => handleOf<Outlet>(execution, end))
  const visible = (written: Written): Effect.Effect<Written, unknown> => {
    const { time } = written
    const behind = outlets.find(({ times }) => times.length > 0 && (times[0] as number) <= time)
    return behind === undefined
      ? Effect.succeed(written)
      : Effect.flatMap(behind.awaitPast(time), () => visible(written))
  }
  return (records, options) =>
    Effect.suspend(() => {
      const id = options?.id
      if (id !== undefined && !(typeof id === "string" && id.length >= 1 && id.length <= longestId)) {
        const got = typeof id === "string" ? id.length : describeValue(id)
        return rejected(prepared.name, refuse(`a write's id must have from 1 to ${longestId} characters, not ${got}`))
      }
      const changes: Array<Changes[number]> = []
      for (const name of Object.keys(records)) {
        const target = byName.get(name)
        if (target === undefined) return rejected(prepared.name, refuse(`it has no input ${JSON.stringify(name)}`))
        if (records[name] === undefined) continue
        if (target.timestamp.schema !== Timestamp.number.schema) {
          return rejected(name, refuse("only inputs whose times are numbers can be written to; use its own handle"))
        }
        changes.push([target, records[name]])
      }
      if (changes.length === 0) return rejected(prepared.name, refuse("a write must name at least one input"))
      const written = writer.write(changes, id)
      return options?.until === "durable" ? written : Effect.flatMap(written, visible)
    })
}
