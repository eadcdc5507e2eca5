/**
 * The two operators of a window in time, which share one store on each worker.
 *
 * `combine` adds its worker's records to the store, and sends the state of foreign keys to their owners before it lets
 * the frontier pass that state. `finish` merges in what others sent. So once its frontier reaches a window's end, the
 * store holds all of that window for the keys that it owns and none for the rest. On one worker nothing is sent.
 */
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Stream from "../../../Stream.ts"
import * as Value from "../../../Value.ts"
import type { Vectors } from "../../../Vectors.ts"
import { Accumulators } from "../aggregate/accumulators.ts"
import type { Grouping } from "../aggregate/groups.ts"
import type { EventTimes } from "../record/eventTimes.ts"
import { advance, timeOf } from "../record/frontiers.ts"

/** One key's state for a stretch of time, as it is exchanged and saved. */
export interface Entry {
  readonly key: unknown
  readonly start: number
  readonly end: number
  readonly state: unknown
}

/** A session at a time, or at the operator's own if that is later. */
export type Emitter = (time: number) => Operator.Session<unknown, unknown>

/** The open windows of one worker. */
export interface Store {
  add(batch: Vectors, times: Float64Array, timestamp: number): void
  merge(entry: Entry): void
  /** The earliest start of any state that records at this frontier can still add to. */
  openFrom(frontier: number): number
  /** Gives away the state of foreign keys that starts before a time, and perhaps more of it. */
  ship(before: number, session: Operator.Session<Entry, unknown>): void
  /** Emits and frees some of what ends by the frontier. False if there was none. */
  close(frontier: number, emit: Emitter): boolean
  /** The earliest timestamp of any result that is still open at this frontier. */
  resultsFrom(frontier: number): number
  /** Emits early results for the owned keys that have changed. */
  preview(emit: Emitter): void
  save(): Iterable<Entry>
}

/** What a store is made from. */
export interface Parts {
  readonly grouping: Grouping
  readonly accumulators: Accumulators
  readonly isForeign: (key: unknown) => boolean
}

export interface Windowing {
  readonly name: string
  readonly grouping: Grouping
  readonly times: EventTimes
  /** The milliseconds between early results. */
  readonly early: number | undefined
  /** The field of results that is their event time. */
  readonly eventTime: "start" | "end"
  /** It says what shape the windows have, since state cannot be restored into windows of another. */
  readonly stateName: string
  store(parts: Parts): Store
}

interface Shared {
  readonly store: Store
  readonly accumulators: Accumulators
  readonly isForeign: Parts["isForeign"]
  /** Activates `finish`. */
  wake: () => void
}

const sharedOf = (windowing: Windowing, context: Operator.Context<number>): Shared =>
  context.local(windowing, () => {
    const { peers, worker } = context
    const { early, grouping } = windowing
    const hash = Value.hash(grouping.keySchema)
    const isForeign = (key: unknown): boolean => peers > 1 && Key.owner(hash(key), peers) !== worker
    const accumulators = new Accumulators(grouping.plan, early !== undefined)
    return { store: windowing.store({ grouping, accumulators, isForeign }), accumulators, isForeign, wake: () => {} }
  })

const entrySchema = ({ keySchema, plan }: Grouping): Schema.Schema<Entry> =>
  Schema.Struct({ key: keySchema, start: Schema.Number, end: Schema.Number, state: plan.partial })

/** `combine` saves the foreign keys and `finish` the rest. Either way, an entry is restored by its key's owner. */
const stateOf = (windowing: Windowing, { isForeign, store }: Shared, foreign: boolean): Operator.State<Entry> => ({
  name: windowing.stateName,
  schema: entrySchema(windowing.grouping),
  placement: { key: "key" },
  *save() {
    for (const entry of store.save()) if (isForeign(entry.key) === foreign) yield entry
  },
  restore: (entries) => entries.forEach((entry) => store.merge(entry))
})

/** Called on each activation, it says when an interval has passed since there was first something new. */
const pacer = (context: Operator.Context<number>, interval: number | undefined): (hasNews: boolean) => boolean => {
  let due = Infinity
  return (hasNews) => {
    if (interval === undefined || (due === Infinity && !hasNews)) return false
    const now = context.now()
    due = now >= due ? Infinity : Math.min(due, now + interval)
    if (due !== Infinity) context.activateAfter(due - now)
    return due === Infinity
  }
}

const combine = (
  windowing: Windowing,
  context: Operator.Context<number>,
  input: Operator.Input<ReadonlyArray<unknown>, number, Vectors>,
  output: Operator.Output<Entry, number, unknown>
): Operator.Logic => {
  const shared = sharedOf(windowing, context)
  const { store } = shared
  const timesOf = windowing.times.reader()
  const capability = output.initial(context.timestamp.minimum)
  const isDue = pacer(context, context.peers > 1 ? windowing.early : undefined)
  let shipped = capability.time
  context.state(stateOf(windowing, shared, true))
  return () => {
    if (shipped === Infinity) return
    let added = false
    input.forEach((message) => {
      store.add(message.container, timesOf(message), message.time)
      added = true
    })
    if (added && windowing.early !== undefined) shared.wake()
    if (isDue(added)) store.ship(Infinity, output.session(capability))
    const frontier = timeOf(input)
    const open = frontier === Infinity ? Infinity : store.openFrom(frontier)
    if (open <= shipped) return
    if (context.peers > 1) store.ship(open, output.session(capability))
    advance(capability, shipped = open)
  }
}

const finish = (
  windowing: Windowing,
  context: Operator.Context<number>,
  input: Operator.Input<Entry, number, unknown>,
  output: Operator.Output<unknown, number, unknown>
): Operator.Logic => {
  const shared = sharedOf(windowing, context)
  const { accumulators, store } = shared
  const capability = output.initial(context.timestamp.minimum)
  const emit: Emitter = (time) => output.session(capability, Math.max(time, capability.time))
  const isDue = pacer(context, windowing.early)
  shared.wake = () => context.activate()
  context.state(stateOf(windowing, shared, false))
  return () => {
    input.forEach((message) => message.records.forEach((entry) => store.merge(entry)))
    const frontier = timeOf(input)
    while (store.close(frontier, emit)) if (context.shouldYield()) return context.activate()
    if (frontier === Infinity) return capability.drop()
    advance(capability, store.resultsFrom(frontier))
    if (!isDue(accumulators.hasChanges)) return
    store.preview(emit)
    accumulators.forgetChanges()
  }
}

export const windowed = <E, R>(
  self: Stream.Stream<unknown, E, R>,
  windowing: Windowing
): Stream.Stream<unknown, E, R> => {
  const { eventTime, grouping, name, times } = windowing
  const entries = Operator.unary(
    Stream.select(self, [...grouping.selectors, ...times.selectors]),
    { name: `${name} (combine)`, output: { schema: entrySchema(grouping) } },
    ({ context, input, output }) => combine(windowing, context, input, output)
  )
  return Operator.unary(
    entries,
    { name, contract: Exchange.byKey<Entry>("key"), output: { schema: grouping.rowSchema, eventTime } },
    ({ context, input, output }) => finish(windowing, context, input, output)
  )
}

/** The keys of a batch, or `undefined` if the window has none and so all are `null`. */
export const keysOf = ({ plan, selectors }: Grouping, batch: Vectors): ArrayLike<unknown> | undefined =>
  selectors.length > plan.columns.length ? batch.columns[plan.columns.length] : undefined
