/**
 * The two operators of a keyed aggregation.
 *
 * `combine` aggregates whatever records its worker has. When a time is complete it sends the state of each foreign key
 * to that key's owner, and passes its table, whole, to `finish` on the same worker, which merges in what the others
 * sent. So a key crosses the exchange once for each worker that is not its owner, and on one worker nothing does.
 * Where few keys repeat, that would have every worker look up nearly every key, so records are forwarded instead.
 */
import * as Schema from "effect/Schema"
import * as Container from "../../Container.ts"
import * as Exchange from "../../Exchange.ts"
import * as Operator from "../../Operator.ts"
import type { Vectors } from "../../Vectors.ts"
import * as Wire from "../../Wire.ts"
import { codecOf } from "../value/codec.ts"
import { Forwarder } from "./forward.ts"
import { type Grouping, Groups, type Parcel } from "./groups.ts"

type Time = unknown

/** With this many keys, a table is sent on early, so that each worker does not come to hold every key. */
const mostCombined = 1 << 18
const mostSpare = 4
/** Combining pays from about this many records for each key. */
const leastRepeats = 4

type Parcels = ReadonlyArray<Parcel>

/** Each container holds one parcel, which is already sorted by owner, and counts as its keys or records. */
export const parcelFormat = ({ keySchema, plan }: Grouping): Operator.OutputFormat<Parcel, Parcels> => ({
  schema: Schema.Struct({
    owner: Schema.Int,
    length: Schema.Int,
    rows: Schema.NullOr(Schema.Uint8Array),
    keys: Schema.Array(keySchema),
    texts: Schema.Array(Schema.String),
    states: Schema.Array(plan.partial)
  }),
  container: (schema, options) => ({ ...Container.array(schema, options), count: ([{ length }]) => length })
})

/** A table counts as its keys, so that backpressure knows its size. */
export const tableFormat: Operator.OutputFormat<never, Groups> = {
  container: () => ({ name: "groups", count: (groups) => groups.keys.size })
}

export const toOwner: Exchange.Contract<Parcel, Parcels> = Exchange.custom((parcels, { peers }) =>
  Array.from({ length: peers }, (_, worker) => worker === parcels[0].owner ? parcels : undefined)
)

/** Emptied tables, which go back from `finish` to `combine` at the size that they have grown to. */
const spares = (grouping: Grouping, context: Operator.Context<Time>) => {
  const pool = context.local(grouping, () => ({ spare: [] as Array<Groups>, latest: undefined as Groups | undefined }))
  return {
    // A worker that runs ahead finds no spare, and sizes the new table like the one before.
    take: (): Groups => pool.latest = pool.spare.pop() ?? new Groups(grouping, pool.latest?.keys.size ?? 0),
    give: (groups: Groups): void => {
      if (pool.spare.length >= mostSpare) return
      groups.clear()
      pool.spare.push(groups)
    }
  }
}

interface Saved {
  readonly time: Time
  readonly key: unknown
  readonly state: unknown
}

interface Pending {
  groups: Groups | undefined
}

const savedSchema = ({ keySchema, plan }: Grouping, context: Operator.Context<Time>): Schema.Schema<Saved> =>
  Schema.Struct({ time: context.timestamp.schema, key: keySchema, state: plan.partial })

const save = (pending: Operator.Notificator<Time, Pending>): Array<Saved> => {
  const saved: Array<Saved> = []
  for (const [time, { groups }] of pending.entries()) {
    groups?.forEach((key, group) => saved.push({ time, key, state: groups.table.partial(group) }))
  }
  return saved
}

export interface CombinePorts {
  readonly input: Operator.Input<ReadonlyArray<unknown>, Time, Vectors>
  readonly tables: Operator.Output<never, Time, Groups>
  readonly partials: Operator.Output<Parcel, Time, Parcels>
  readonly context: Operator.Context<Time>
}

interface Combining extends Pending {
  /** For the output of partials, once the table may have foreign keys. */
  capability: Operator.Capability<Time> | undefined
  /** How many the table has been given. */
  records: number
}

export const combine = (grouping: Grouping, { context, input, partials, tables }: CombinePorts): Operator.Logic => {
  const { peers, worker } = context
  const { take } = spares(grouping, context)
  const pending = Operator.notificator(context, [input], tables, (): Combining => ({
    groups: undefined,
    capability: undefined,
    records: 0
  }))
  const forwarder = peers > 1 && grouping.selectors.length > grouping.plan.columns.length
    ? new Forwarder(worker, peers)
    : undefined
  let forwards = false
  let rehearsed = false

  const forward = (message: Operator.Message<ReadonlyArray<unknown>, Time, Vectors>, state: Combining): boolean =>
    forwarder?.forward(message.container, {
      keep: (rows, strings) => {
        ;(state.groups ??= take()).addRows(rows, strings)
        state.records += rows.length
      },
      send: (owner, length, rows) =>
        partials.session(message).giveContainer([{ owner, length, rows, keys: [], texts: [], states: [] }])
    }) ?? false

  const flush = (permit: Operator.Permit<Time>, state: Combining): void => {
    const { capability, groups } = state
    if (groups === undefined) return
    // A state that misfits its Schema should fail on one worker too, where none is ever sent.
    if (!rehearsed) codecOf(grouping.plan.partial).write(new Wire.Writer(), groups.table.partial(0))
    rehearsed = true
    const { size, takesStrings } = groups.keys
    forwards = size >= context.batchSize && state.records < leastRepeats * size
      && (takesStrings || grouping.selectors.at(-1)?.numeric === true)
    if (capability !== undefined) {
      const session = partials.session(capability)
      groups.send(worker, peers, context.batchSize, (parcel) => session.giveContainer([parcel]))
      capability.drop()
    }
    tables.session(permit).giveContainer(groups)
    state.groups = state.capability = undefined
    state.records = 0
  }

  context.state({
    name: "combined",
    schema: savedSchema(grouping, context),
    placement: "anywhere",
    save: () => save(pending),
    restore: (entries) => {
      for (const entry of entries) {
        const state = pending.restore(entry.time)
        if (peers > 1) state.capability ??= partials.initial(entry.time)
        state.groups ??= take()
        state.groups.mergePartials([entry.key], [entry.state])
      }
    }
  })

  return () => {
    input.forEach((message) => {
      const state = pending.at(message)
      if (state.groups !== undefined && state.records >= leastRepeats * state.groups.keys.size) forwards = false
      if (forwards && forward(message, state)) return
      if (peers > 1) state.capability ??= partials.retain(message)
      state.records += message.count
      state.groups ??= take()
      state.groups.add(message.container)
      if (peers > 1 && state.groups.keys.size >= mostCombined) flush(message, state)
    })
    pending.forEach(flush)
  }
}

export interface FinishPorts {
  readonly left: Operator.Input<never, Time, Groups>
  readonly right: Operator.Input<Parcel, Time, Parcels>
  readonly output: Operator.Output<unknown, Time, unknown>
  readonly context: Operator.Context<Time>
}

interface Finishing extends Pending {
  /** Parcels that came before this worker's own table. Merging them into that is cheaper than the other way round. */
  early: Array<Parcel>
  earlyKeys: number
}

export const finish = (grouping: Grouping, ports: FinishPorts): Operator.Logic => {
  const { context, left: tables, output, right: partials } = ports
  const { give, take } = spares(grouping, context)
  const pending = Operator.notificator(context, [tables, partials], output, (): Finishing => ({
    groups: undefined,
    early: [],
    earlyKeys: 0
  }))

  const mergeEarly = (state: Finishing): void => {
    for (const parcel of state.early.splice(0)) (state.groups ??= take()).receive(parcel)
  }

  const adopt = (state: Finishing, groups: Groups): void => {
    if (state.groups === undefined) state.groups = groups
    else {
      state.groups.merge(groups)
      give(groups)
    }
    mergeEarly(state)
  }

  const receive = (state: Finishing, parcel: Parcel): void => {
    state.early.push(parcel)
    state.earlyKeys += parcel.length
    if (state.groups !== undefined || state.earlyKeys >= mostCombined) mergeEarly(state)
  }

  context.state({
    name: "groups",
    schema: savedSchema(grouping, context),
    placement: { key: "key" },
    save: () => {
      for (const [, state] of pending.entries()) mergeEarly(state)
      return save(pending)
    },
    restore: (entries) => {
      for (const entry of entries) {
        ;(pending.restore(entry.time).groups ??= take()).mergePartials([entry.key], [entry.state])
      }
    }
  })

  function* emit(capability: Operator.Capability<Time>, state: Finishing): Generator<void, void> {
    mergeEarly(state)
    const { groups } = state
    if (groups === undefined) return
    const session = output.session(capability)
    const send = (key: unknown, group: number): void => session.give(grouping.row(key, groups.table, group))
    for (let from = 0; from < groups.remaining; from += context.batchSize) {
      if (from > 0) yield
      groups.forEach(send, from, from + context.batchSize)
    }
    give(groups)
  }

  return () => {
    if (!pending.forEach(emit)) return
    tables.forEach((message) => adopt(pending.at(message), message.container))
    partials.forEach((message) => message.records.forEach((parcel) => receive(pending.at(message), parcel)))
  }
}
