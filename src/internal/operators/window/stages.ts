/**
 * The two operators of a window in time, which share one store on each worker.
 *
 * `combine` adds its worker's records to the store, and sends the state of foreign keys to their owners before it lets
 * the frontier pass that state. `finish` merges in what others sent. So once its frontier reaches a window's end, the
 * store holds all of that window for the keys that it owns and none for the rest. On one worker nothing is sent.
 * Where few keys repeat, a `Forwarder` sends the records themselves.
 */
import * as Schema from "effect/Schema"
import * as Operator from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import type { Stream } from "../../engine/graph/index.ts"
import {
  acknowledger,
  Dictionaries,
  Forwarder,
  type Grouping,
  mostCombined,
  Packer,
  readReceipts,
  receiptContract,
  receiptFormat,
  Rows,
  type Shipment,
  shipmentFormat,
  type Shipments,
  Slicer,
  type States,
  toOwner,
  vectorsOf
} from "../aggregate/index.ts"
import { advance, type EventTimes, markSmall, selectLong, timeOf } from "../record/index.ts"
import { Changes } from "./changes.ts"
import type { Entry, Parts, Results, Store } from "./store.ts"

/** What every kind of window is described by. */
export interface Described {
  readonly name: string
  readonly grouping: Grouping
  readonly times: EventTimes
  /** The milliseconds between early results. */
  readonly early: number | undefined
}

export interface Windowing extends Described {
  /** The field of results that is their event time. */
  readonly eventTime: "start" | "end" | undefined
  /** Where the windows lie, in words. It is also the name that version 1 checkpoints have for the state. */
  readonly extent: string
  store(parts: Parts): Store
}

/** What a window's numbers depend on, besides its aggregates. */
export const meaningOf = ({ grouping, times }: Described, extent: string): Parts["meaning"] => ({
  ...grouping.meaning,
  time: times.meaning,
  window: extent
})

/** `finish` fills this in as it is built. */
interface Shared {
  store: Store
  /** The entries that the store has gained, and this worker's records for them, since the forwarder last judged. */
  readonly tally: { readonly keys: { size: number }; records: number }
  /** Adds what a worker has sent, which may be this one. */
  receive: (shipment: Shipment, sender: number, timestamp: number) => void
  /** Activates `finish`. */
  wake: () => void
}

const sharedOf = (windowing: Windowing, context: Operator.Context<number>): Shared =>
  context.local(windowing, () => ({ tally: { keys: { size: 0 }, records: 0 } }) as Shared)

/** In version 1, `combine` saved the foreign keys and `finish` the rest. */
const formerState = ({ extent, grouping }: Windowing, shared: Shared): Operator.FormerState<Entry> => ({
  name: extent,
  schema: Schema.Struct({
    key: grouping.keySchema,
    start: Schema.Number,
    end: Schema.Number,
    state: grouping.plan.partial
  }),
  placement: { key: "key" },
  restore: (entries) => entries.forEach((entry) => shared.store.mergeFormer(entry))
})

/** Called on each activation, it says when an interval has passed since there was first something new. */
const interval = (context: Operator.Context<number>, millis: number | undefined): (hasNews: boolean) => boolean => {
  let due = Infinity
  return (hasNews) => {
    if (millis === undefined || (due === Infinity && !hasNews)) return false
    const now = context.now()
    due = now >= due ? Infinity : Math.min(due, now + millis)
    if (due !== Infinity) context.activateAfter(due - now)
    return due === Infinity
  }
}

interface Between {
  readonly shipments: Operator.Output<States, number, Shipment>
  readonly receipts: Operator.Output<null, number, number>
}

const combine = (
  windowing: Windowing,
  context: Operator.Context<number>,
  input: Operator.Input<ReadonlyArray<unknown>, number, Vectors>,
  { receipts, shipments }: Between
): Operator.Logic => {
  const shared = sharedOf(windowing, context)
  const timesOf = windowing.times.reader()
  const acknowledge = acknowledger(context, receipts)
  const forwarder = new Forwarder(windowing.grouping, context, shipments.containerType as Shipments)
  const capability = shipments.initial(context.timestamp.minimum)
  const isDue = interval(context, windowing.early)
  let shipped = capability.time
  /** The least that the store has held since it last had no foreign keys. Finding those takes a pass over the rest. */
  let settled = Infinity
  context.formerState(formerState(windowing, shared))

  const add = (message: Operator.Message<ReadonlyArray<unknown>, number, Vectors>): void => {
    const [{ store, tally }, { container, time }, times] = [shared, message, timesOf(message)]
    const isForwarded = store.addOwn !== undefined && forwarder.offer(container, times, tally, (rows) => {
      if (rows.owner === context.worker) shared.receive(rows, context.worker, time)
      else shipments.session(message).giveContainer(rows)
    })
    if (isForwarded) return
    tally.keys.size -= store.size
    store.add(container, times, time)
    tally.keys.size += store.size
  }

  function* ship(before: number): Operator.Work {
    forwarder.judge(shared.tally)
    shared.tally.keys.size = 0
    const packer = new Packer(shared.store.accumulators, context.batchSize, shipments.session(capability))
    yield* shared.store.ship(before, packer)
    packer.flush()
  }

  return Operator.pausable(context, function*() {
    if (shipped === Infinity) return
    const { store } = shared
    let added = false
    settled = Math.min(settled, store.size)
    input.forEach((message) => {
      add(message)
      acknowledge(message)
      added = true
    })
    if (added && windowing.early !== undefined) shared.wake()
    const frontier = timeOf(input)
    const open = frontier === Infinity ? Infinity : store.openFrom(frontier)
    if (context.peers > 1) {
      if (isDue(added) || store.size - settled >= Math.max(mostCombined, settled / 4)) {
        yield* ship(Infinity)
        settled = store.size
      } else if (open > shipped) yield* ship(open)
    }
    if (open > shipped) advance(capability, shipped = open)
  })
}

const finish = (
  windowing: Windowing,
  context: Operator.Context<number>,
  inputs: {
    readonly shipments: Operator.Input<States, number, Shipment>
    readonly receipts: Operator.Input<null, number, number>
  },
  output: Operator.Output<unknown, number, unknown>
): Operator.Logic => {
  const { early, extent, grouping } = windowing
  const changes = early === undefined ? undefined : new Changes()
  const meaning = meaningOf(windowing, extent)
  const store = windowing.store({ context, grouping, meaning, changes, slicer: new Slicer(context) })
  const dictionaries = new Dictionaries()
  const receive: Shared["receive"] = (shipment, sender, timestamp) => {
    if (!(shipment instanceof Rows)) return store.receive(shipment)
    const [{ keys }, width] = [shared.tally, grouping.plan.columns.length]
    keys.size -= store.size
    store.addOwn!(vectorsOf(shipment, width, sender, dictionaries), shipment.columns[width], timestamp)
    keys.size += store.size
  }
  const shared = Object.assign(sharedOf(windowing, context), { store, receive, wake: () => context.activate() })
  const capability = output.initial(context.timestamp.minimum)
  const results: Results = {
    final(time) {
      advance(capability, time)
      return output.session(capability)
    },
    early: (time) => output.session(capability, Math.max(time, capability.time))
  }
  const isDue = interval(context, early)
  context.formerState(formerState(windowing, shared))
  return Operator.pausable(context, function*() {
    inputs.shipments.forEach(({ container, sender, time }) => receive(container, sender, time))
    readReceipts(inputs.receipts)
    const frontier = timeOf(inputs.shipments)
    yield* store.close(frontier, results)
    if (frontier === Infinity) return capability.drop()
    advance(capability, store.resultsFrom(frontier))
    if (changes !== undefined && isDue(!changes.isEmpty)) yield* store.preview(changes.take(), results)
  })
}

export const windowed = <E, R>(self: Stream<unknown, E, R>, windowing: Windowing): Stream<unknown, E, R> => {
  const { eventTime, grouping, name, times } = windowing
  const between = Operator.make(
    {
      name: `${name} (combine)`,
      inputs: { input: selectLong(self, [...grouping.selectors, ...times.selectors]) },
      outputs: {
        shipments: shipmentFormat(grouping.keySchema, grouping.plan.partial, grouping.plan.columns.length + 1),
        receipts: receiptFormat
      }
    },
    ({ context, inputs, outputs }) => combine(windowing, context, inputs.input, outputs)
  )
  const rows = Operator.binary(
    between.shipments,
    between.receipts,
    {
      name,
      contracts: { left: toOwner, right: receiptContract },
      output: { schema: grouping.rowSchema, eventTime }
    },
    ({ context, left, output, right }) => finish(windowing, context, { shipments: left, receipts: right }, output)
  )
  return grouping.selectors.length > grouping.plan.columns.length ? rows : markSmall(rows)
}
