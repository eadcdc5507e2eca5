/** The two inputs of a join, and the operator that reads them. */
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import * as Operator from "../../../Operator.ts"
import { type AnyKey, describeKey } from "../aggregate/index.ts"
import {
  type AnyTime,
  areIndependent,
  asRows,
  drive,
  type Emit,
  type Holding,
  isSmall,
  readerOf,
  type TimedBatch,
  type TimedInput,
  timedInput,
  type TimedStream,
  timeOf
} from "../record/index.ts"
import { Alignment } from "./alignment.ts"
import { joinKeys } from "./keys.ts"
import { type Both, both, onSide, other, type Side } from "./sides.ts"

export interface JoinInput extends TimedInput {
  readonly formerKeySchema: Schema.Schema<unknown>
  /** A key as the join now has it, from one in a version 1 checkpoint. */
  readonly fromFormerKey: (key: unknown) => unknown
}

export interface Joining {
  readonly name: string
  readonly streams: Both<TimedStream>
  readonly inputs: Both<JoinInput>
  /** It fits the keys of both. */
  readonly keySchema: Schema.Schema<unknown>
  /** Whether a record that matches nothing is a result. */
  readonly outer: Both<boolean>
  /** The side that goes to every worker, while the other stays where it is. Otherwise both go by key. */
  readonly broadcast: Side | undefined
  readonly meaning: Readonly<Record<string, string>>
}

export interface AnyOptions {
  readonly name?: string | undefined
  readonly on: AnyKey | Both<AnyKey>
  readonly time?: AnyTime | Partial<Both<AnyTime | undefined>> | undefined
  readonly kind?: string | undefined
  readonly broadcast?: string | undefined
}

/** What a kind of join allows. */
export interface Abilities {
  readonly name: string
  readonly kinds: ReadonlyArray<string>
  /** The sides that it can send to every worker, the likelier to be small first. */
  readonly broadcasts: ReadonlyArray<Side>
}

/** No worker could tell by itself that a broadcast record has matched nothing, so an outer side goes by key. */
const broadcastSide = (
  option: string | undefined,
  able: ReadonlyArray<Side>,
  { outer, streams }: Pick<Joining, "outer" | "streams">
): Side | undefined => {
  const allowed = able.filter((side) => !outer[side])
  if (option === undefined) return allowed.find((side) => isSmall(streams[side]))
  const side = allowed.find((side) => side === option)
  if (side !== undefined || option === "none") return side
  const why = able.some((side) => side === option) ? ", whose records are results even when they match nothing" : ""
  throw new Error(`broadcast must be one of ${[...allowed, "none"].join(", ")}, not ${option}${why}`)
}

const forSide = <A>(option: A | Partial<Both<A>>, side: Side): A =>
  typeof option === "object" && option !== null && !Array.isArray(option) ? (option as Both<A>)[side] : option as A

/** Checks the options that all joins have, and describes a join. */
export const describeJoin = (
  { broadcasts, kinds, name: what }: Abilities,
  streams: Both<TimedStream>,
  options: AnyOptions,
  describe: (joining: Joining) => TimedStream
): TimedStream => {
  const { kind = "inner", name = what, on, time } = options
  // An input that was refused has no Schema, and its problem is the one to report.
  return Operator.checked(name, streams.right.schema === undefined ? streams.right : streams.left, () => {
    if (!kinds.includes(kind)) throw new Error(`kind must be one of ${kinds.join(", ")}, not ${kind}`)
    const given = both((side) => forSide<AnyKey>(on, side))
    const { keys, schema: keySchema } = joinKeys(given, streams)
    const inputs = both((side): JoinInput => {
      const { formerKeySchema, fromFormerKey, key } = keys[side]
      return {
        ...onSide(side, () => timedInput(streams[side], key, forSide(time, side))),
        formerKeySchema,
        fromFormerKey
      }
    })
    const outer = both((side) => kind === side || kind === "full")
    const meaning = { kind, "left key": describeKey(given.left), "right key": describeKey(given.right) }
    const broadcast = broadcastSide(options.broadcast, broadcasts, { outer, streams })
    return describe({ name, streams, inputs, keySchema, outer, broadcast, meaning })
  })
}

/** The Schemas of a result's records, of which one is `null` if the other matched nothing. */
export const pairFields = ({ inputs, outer }: Joining): Both<Schema.Schema<unknown>> =>
  both((side) => outer[other(side)] ? Schema.NullOr(inputs[side].schema) : inputs[side].schema)

/** How a checkpoint knows a side's records. */
export const holdingOf = (joining: Joining, side: Side, meaning: Holding["meaning"]): Holding => ({
  name: `${side} records`,
  input: joining.inputs[side],
  meaning: { ...joining.meaning, ...meaning },
  replicated: joining.broadcast === side
})

export const contractOf = ({ broadcast, inputs }: Joining, side: Side): Exchange.Contract<unknown> =>
  broadcast === undefined
    ? Exchange.byKey(inputs[side].key)
    : broadcast === side
    ? Exchange.broadcast
    : Exchange.pipeline

/** One worker's share of a join. */
export interface Matcher {
  /** It releases the batch when it has done with it. */
  add(side: Side, batch: TimedBatch): void
  /** Gives the earliest event time of any result that is still to come. */
  run(frontiers: Both<number>, emit: Emit): Operator.Work<number>
}

/** `slack` is how far ahead of the other's frontier a side's records can have matches already. */
export const aligner = (
  { streams }: Joining,
  slack: Both<number> = both(() => 0)
): (context: Operator.Context<number>, inputs: Both<Operator.Input<unknown, number, unknown>>) => Alignment => {
  const allowed = areIndependent(streams.left, streams.right) ? slack : both(() => Infinity)
  return (context, inputs) => new Alignment(context, inputs, allowed)
}

/** What a join that gives pairs sends, and how it reads. */
export interface Pairs {
  readonly format: Operator.OutputFormat<unknown>
  /** A result's timestamp is its event time. */
  readonly exact: boolean
  readonly slack?: Both<number> | undefined
}

export const joined = (
  joining: Joining,
  { exact, format, slack }: Pairs,
  make: (context: Operator.Context<number>) => Matcher
): TimedStream => {
  const align = aligner(joining, slack)
  return Operator.binary(
    joining.streams.left,
    joining.streams.right,
    { name: joining.name, contracts: both((side) => contractOf(joining, side)), output: asRows(format) },
    ({ context, output, ...ports }) => {
      const readers = both((side) => readerOf(joining.inputs[side], ports[side], output.fieldsRead?.has(side)))
      const [matcher, alignment] = [make(context), align(context, ports)]
      return drive(context, output, { exact, checked: false }, (emit) => {
        alignment.read((side, message) => matcher.add(side, readers[side](message)))
        return matcher.run(both((side) => timeOf(ports[side])), emit)
      })
    }
  )
}
