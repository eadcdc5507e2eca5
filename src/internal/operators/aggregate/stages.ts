/**
 * The two operators of a keyed aggregation, which share one table on each worker.
 *
 * `combine` adds whatever records its worker has, and tells `finish` which times it has opened. When a time is complete
 * it sends the state of each foreign key to that key's owner, where `finish` merges it in. So a key crosses the exchange
 * once for each worker that is not its owner, and on one worker nothing does. A `Forwarder` may send records instead.
 */
import * as Schema from "effect/Schema"
import * as Operator from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import * as Wire from "../../../Wire.ts"
import type { AnyStream } from "../../engine/graph/index.ts"
import { codecOf } from "../../value/index.ts"
import { checkedTime, type EventTimes, eventTimes, type Selected, selectLong } from "../record/index.ts"
import { type Epoch, Epochs } from "./epochs.ts"
import { Forwarder, type Tally } from "./forward.ts"
import { type Grouping, mostCombined, ownerOf, rowsOf } from "./groups.ts"
import { Packer } from "./packing.ts"
import { acknowledger, readReceipts, receiptContract, receiptFormat } from "./receipts.ts"
import { type Shipment, shipmentFormat, type Shipments, type States, toOwner } from "./shipments.ts"
import { Slicer } from "./slicer.ts"

type Time = unknown

interface Aggregation {
  readonly grouping: Grouping
  /** If the records have an event time. */
  readonly times: EventTimes | undefined
}

/** `finish` fills this in as it is built. */
interface Shared {
  epochs: Epochs
}

const sharedOf = (aggregation: Aggregation, context: Operator.Context<Time>): Shared =>
  context.local(aggregation, () => ({}) as Shared)

/** Times that `combine` has opened, as a container of their own. It stays on its worker. */
const openedFormat: Operator.OutputFormat<never, ReadonlyArray<Time>> = {
  container: () => ({ name: "times", count: (times) => times.length })
}

/** In version 1, each operator saved the groups that it had. */
const declareFormer = (
  aggregation: Aggregation,
  context: Operator.Context<Time>,
  state: Pick<Operator.FormerState<{ readonly key: unknown }>, "name" | "placement">,
  epochAt: (time: Time) => Epoch
): void => {
  const { keySchema, plan } = aggregation.grouping
  const shared = sharedOf(aggregation, context)
  context.formerState<{ readonly time: Time; readonly key: unknown; readonly state: unknown }>({
    ...state,
    schema: Schema.Struct({ time: context.timestamp.schema, key: keySchema, state: plan.partial }),
    restore: (entries) => {
      for (const { key, state, time } of entries) shared.epochs.accumulators.mergePartial(epochAt(time).add(key), state)
    }
  })
}

interface CombinePorts {
  readonly context: Operator.Context<Time>
  readonly input: Operator.Input<ReadonlyArray<unknown>, Time, Vectors>
  readonly opened: Operator.Output<never, Time, ReadonlyArray<Time>>
  readonly shipments: Operator.Output<States, Time, Shipment>
  readonly receipts: Operator.Output<null, Time, number>
}

/** A time that is open, where there are other workers. */
interface Unsent extends Tally {
  readonly keys: Epoch
  /** False while all its records have been forwarded. */
  mayHaveForeign: boolean
  /** How many keys it had when it last had no foreign ones. */
  settled: number
}

/** The keys of a time, for adding any of them to. */
const combining = (state: Unsent): Epoch => {
  state.mayHaveForeign = true
  return state.keys
}

class Combine {
  private readonly ports: CombinePorts
  private readonly shared: Shared
  private readonly unsent: Operator.Notificator<Time, Unsent>
  private readonly forwarder: Forwarder
  private readonly slicer: Slicer
  private readonly acknowledge: (message: Operator.Message<unknown, Time, unknown>) => void
  private readonly timesOf: ((message: Selected) => Float64Array) | undefined
  /** The times that the current message has opened. */
  private opened: Array<Time> = []

  constructor(aggregation: Aggregation, ports: CombinePorts) {
    const { context, input, receipts, shipments } = ports
    this.ports = ports
    this.shared = sharedOf(aggregation, context)
    this.unsent = Operator.notificator(context, context.peers > 1 ? [input] : [], shipments, (time) => {
      this.opened.push(time)
      return { keys: this.shared.epochs.table.section(time), records: 0, mayHaveForeign: false, settled: 0 }
    })
    this.forwarder = new Forwarder(aggregation.grouping, context, shipments.containerType as Shipments)
    this.slicer = new Slicer(context)
    this.acknowledge = acknowledger(context, receipts)
    this.timesOf = aggregation.times?.reader()
    declareFormer(
      aggregation,
      context,
      { name: "combined", placement: "anywhere" },
      (time) => context.peers > 1 ? combining(this.unsent.restore(time)) : this.shared.epochs.table.section(time)
    )
    // `finish` finds the restored times in the table.
    context.onRestored(() => void (this.opened = []))
  }

  *work(): Operator.Work {
    const { ports: { context, input, opened, shipments }, unsent } = this
    while (!unsent.forEach((capability, state) => this.ship(capability, state))) yield
    for (let message = input.next(); message !== undefined; message = input.next()) {
      const state = this.add(message)
      if (this.opened.length > 0) opened.session(message).giveContainer(this.opened.splice(0))
      this.acknowledge(message)
      if (state === undefined || state.keys.size - state.settled < Math.max(mostCombined, state.settled / 4)) continue
      const capability = shipments.retain(message)
      yield* this.ship(capability, state)
      capability.drop()
      return context.activate()
    }
  }

  /** Gives the time that the batch was combined into, if it has only one and there are other workers. */
  private add(message: Operator.Message<ReadonlyArray<unknown>, Time, Vectors>): Unsent | undefined {
    const { ports: { context, shipments }, shared: { epochs } } = this
    const { container, time } = message
    const times = this.timesOf?.(message as Selected)
    if (times !== undefined) {
      epochs.addEach(times, (own) => this.epochAt(message, checkedTime(own, time as number)), container)
      return undefined
    }
    if (context.peers === 1) {
      epochs.add(this.epochAt(message, time), container)
      return undefined
    }
    const state = this.unsent.at(message)
    const isForwarded = this.forwarder.offer(container, undefined, state, (rows, strings) => {
      if (rows.owner === context.worker) epochs.receive(state.keys, rows, context.worker, strings)
      else shipments.session(message).giveContainer(rows)
    })
    if (isForwarded) return undefined
    epochs.add(combining(state), container)
    return state
  }

  private epochAt(permit: Operator.Permit<Time>, time: Time): Epoch {
    if (this.ports.context.peers > 1) return combining(this.unsent.at(permit, time))
    const epoch = this.shared.epochs.table.section(time)
    if (epoch.size === 0) this.opened.push(time)
    return epoch
  }

  private *ship(capability: Operator.Capability<Time>, state: Unsent): Operator.Work {
    const { ports: { context: { batchSize, peers, worker }, shipments }, shared: { epochs: { accumulators, table } } } =
      this
    this.forwarder.judge(state)
    if (!state.mayHaveForeign) return
    const packer = new Packer(accumulators, batchSize, shipments.session(capability))
    yield* this.slicer.each(state.keys.ids(), (id) => {
      const owner = ownerOf(table, id, peers)
      if (owner === worker) return
      packer.add(owner, table.keyAt(id), id)
      table.remove(id)
    })
    packer.flush()
    state.mayHaveForeign = false
    state.settled = state.keys.size
  }
}

interface FinishPorts {
  readonly context: Operator.Context<Time>
  readonly opened: Operator.Input<never, Time, ReadonlyArray<Time>>
  readonly shipments: Operator.Input<States, Time, Shipment>
  readonly receipts: Operator.Input<null, Time, number>
  readonly rows: Operator.Output<unknown, Time, unknown>
}

const finish = (aggregation: Aggregation, ports: FinishPorts): Operator.Logic => {
  const { context, opened, receipts, rows, shipments } = ports
  const { grouping } = aggregation
  const epochs = sharedOf(aggregation, context).epochs = new Epochs(grouping, context)
  const { accumulators, table } = epochs
  const slicer = new Slicer(context)
  const pending = Operator.notificator(context, [opened, shipments], rows, (time) => table.section(time))
  let rehearsed = false
  declareFormer(aggregation, context, { name: "groups", placement: { key: "key" } }, (time) => table.section(time))
  context.onRestored(() => table.sections().forEach(({ label }) => pending.restore(label)))

  function* emit(capability: Operator.Capability<Time>, epoch: Epoch): Operator.Work {
    const [ids, session] = [epoch.ids(), rows.session(capability)]
    if (!rehearsed && ids.length > 0) {
      // A state that misfits its Schema should fail on one worker too, where none is ever sent.
      codecOf(grouping.plan.partial).write(new Wire.Writer(), accumulators.partial(ids[0]))
      rehearsed = true
    }
    yield* slicer.slices(ids, (slice) => session.giveAll(rowsOf(grouping, table, accumulators, slice)))
    epoch.drop()
  }

  return () => {
    if (!pending.forEach(emit)) return
    opened.forEach((message) => message.container.forEach((time) => pending.at(message, time)))
    shipments.forEach((message) => epochs.receive(pending.at(message), message.container, message.sender))
    readReceipts(receipts)
  }
}

export const aggregated = (self: AnyStream, name: string, grouping: Grouping): AnyStream => {
  const { keySchema, plan, rowSchema, selectors } = grouping
  const times = self.eventTime === undefined ? undefined : eventTimes(undefined, self)
  const aggregation: Aggregation = { grouping, times }
  const between = Operator.make(
    {
      name: `${name} (combine)`,
      inputs: { input: selectLong(self, [...selectors, ...times?.selectors ?? []]) },
      outputs: {
        opened: openedFormat,
        shipments: shipmentFormat(keySchema, plan.partial, plan.columns.length),
        receipts: receiptFormat
      }
    },
    ({ context, inputs, outputs }) => {
      const combine = new Combine(aggregation, { ...inputs, ...outputs, context })
      return Operator.pausable(context, () => combine.work())
    }
  )
  return Operator.make(
    {
      name,
      inputs: between,
      contracts: { shipments: toOwner, receipts: receiptContract },
      outputs: { rows: { schema: rowSchema } }
    },
    ({ context, inputs, outputs }) => finish(aggregation, { ...inputs, ...outputs, context })
  ).rows
}
