/**
 * The two operators of a keyed aggregation.
 *
 * `combine` aggregates whatever records its worker has. When a time is complete it sends the state of each foreign key
 * to that key's owner, and passes its table, whole, to `finish` on the same worker, which merges in what the others
 * sent. So a key crosses the exchange once for each worker that is not its owner, and on one worker nothing does.
 * Where few keys repeat, that would have every worker look up nearly every key, so records are forwarded instead.
 */
import * as Schema from "effect/Schema"
import * as Operator from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import * as Wire from "../../../Wire.ts"
import { codecOf } from "../../value/codec.ts"
import { Forwarder } from "./forward.ts"
import { type Grouping, Groups } from "./groups.ts"
import type { Parcel, Parcels, States } from "./parcels.ts"

type Time = unknown

/** With this many keys, a table is sent on early, so that each worker does not come to hold every key. */
const mostCombined = 1 << 18
const mostSpare = 4
/** Combining pays from about this many records for each key. */
const leastRepeats = 4
/** A worker's share of a batch says little about its keys if it is fewer records than this. */
const leastShare = 32

/** A table counts as its keys, so that backpressure knows its size. */
export const tableFormat: Operator.OutputFormat<never, Groups> = {
  container: () => ({ name: "groups", count: (groups) => groups.keys.size })
}

/** What the two operators share on one worker. */
class Local {
  /** The time of the last batch that `combine` read. */
  reached: Time = undefined
  private readonly grouping: Grouping
  /** Emptied tables, which go back from `finish` to `combine` at the size that they have grown to. */
  private readonly spare: Array<Groups> = []
  private latest: Groups | undefined = undefined

  constructor(grouping: Grouping) {
    this.grouping = grouping
  }

  /** A worker that runs ahead finds no spare, and sizes the new table like the one before. */
  take(): Groups {
    return this.latest = this.spare.pop() ?? new Groups(this.grouping, this.latest?.keys.size ?? 0)
  }

  give(groups: Groups): void {
    if (this.spare.length >= mostSpare) return
    groups.clear()
    this.spare.push(groups)
  }
}

const localOf = (grouping: Grouping, context: Operator.Context<Time>): Local =>
  context.local(grouping, () => new Local(grouping))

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
  readonly partials: Operator.Output<States, Time, Parcel>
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
  const local = localOf(grouping, context)
  const pending = Operator.notificator(context, [input], tables, (): Combining => ({
    groups: undefined,
    capability: undefined,
    records: 0
  }))
  const parcels = partials.containerType as Parcels
  const forwarder = peers > 1 && grouping.selectors.length > grouping.plan.columns.length && !parcels.isBudgeted
    ? new Forwarder(worker, peers, parcels)
    : undefined
  let forwards = false
  let rehearsed = false
  let last: Combining | undefined

  /** A table that is done with says whether the next is likely to gain by combining. */
  const judge = ({ groups, records }: Combining): void => {
    if (groups === undefined) return
    const { size, takesStrings } = groups.keys
    forwards = size >= context.batchSize && records < leastRepeats * size
      && (takesStrings || grouping.selectors.at(-1)?.numeric === true)
  }

  const forward = (message: Operator.Message<ReadonlyArray<unknown>, Time, Vectors>, state: Combining): boolean =>
    forwarder?.forward(message.container, (rows, strings) => {
      if (rows.owner !== worker) return partials.session(message).giveContainer(rows)
      state.groups ??= local.take()
      state.groups.addRows(rows, strings)
      state.records += rows.length
    }) ?? false

  const flush = (permit: Operator.Permit<Time>, state: Combining): void => {
    const { capability, groups } = state
    if (groups === undefined) return
    // A state that misfits its Schema should fail on one worker too, where none is ever sent.
    if (!rehearsed) codecOf(grouping.plan.partial).write(new Wire.Writer(), groups.table.partial(0))
    rehearsed = true
    judge(state)
    if (capability !== undefined) {
      const session = partials.session(capability)
      groups.send(worker, peers, context.batchSize, (parcel) => session.giveContainer(parcel))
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
        state.groups ??= local.take()
        state.groups.mergePartials([entry.key], [entry.state])
      }
    }
  })

  return () => {
    input.forEach((message) => {
      const state = pending.at(message)
      local.reached = message.time
      if (last !== undefined && last !== state) judge(last)
      last = state
      if (state.groups !== undefined && state.records >= leastRepeats * state.groups.keys.size) forwards = false
      const before = state.records
      if (forwards && forward(message, state)) {
        // A hot key of another worker's shows only in how little of a batch stays here.
        const share = message.count / peers
        if (share >= leastShare && state.records - before < share / 2) forwards = false
        return
      }
      if (peers > 1) state.capability ??= partials.retain(message)
      state.records += message.count
      state.groups ??= local.take()
      state.groups.add(message.container)
      if (peers > 1 && state.groups.keys.size >= mostCombined) flush(message, state)
    })
    pending.forEach(flush)
  }
}

export interface FinishPorts {
  readonly left: Operator.Input<never, Time, Groups>
  readonly right: Operator.Input<States, Time, Parcel>
  readonly output: Operator.Output<unknown, Time, unknown>
  readonly context: Operator.Context<Time>
}

interface Finishing extends Pending {
  /** Parcels that came before this worker's own table. Merging them into that is cheaper than the other way round. */
  early: Array<readonly [Parcel, release: () => void]>
  earlyKeys: number
}

export const finish = (grouping: Grouping, ports: FinishPorts): Operator.Logic => {
  const { context, left: tables, output, right: partials } = ports
  const local = localOf(grouping, context)
  const pending = Operator.notificator(context, [tables, partials], output, (): Finishing => ({
    groups: undefined,
    early: [],
    earlyKeys: 0
  }))

  const mergeEarly = (state: Finishing): void => {
    for (const [parcel, release] of state.early.splice(0)) {
      state.groups ??= local.take()
      state.groups.receive(parcel)
      release()
    }
  }

  const adopt = (state: Finishing, groups: Groups): void => {
    if (state.groups === undefined) state.groups = groups
    else {
      state.groups.merge(groups)
      local.give(groups)
    }
    mergeEarly(state)
  }

  /** A sender that is ahead of this worker gets its credit back slowly, so that its times do not pile up. */
  const receive = (): void => {
    for (let message = partials.next(); message !== undefined; message = partials.next()) {
      const state = pending.at(message)
      state.early.push([message.container, message.keep()])
      state.earlyKeys += message.count
      if (state.groups !== undefined || state.earlyKeys >= mostCombined) mergeEarly(state)
      const isAhead = local.reached === undefined || !context.timestamp.lessEqual(message.time, local.reached)
      if (isAhead) return context.activate()
    }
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
        ;(pending.restore(entry.time).groups ??= local.take()).mergePartials([entry.key], [entry.state])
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
    local.give(groups)
  }

  return () => {
    if (!pending.forEach(emit)) return
    tables.forEach((message) => adopt(pending.at(message), message.container))
    receive()
  }
}
