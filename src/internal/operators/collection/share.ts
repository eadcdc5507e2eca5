/**
 * Arrangements that other dataflows read. On each worker the publisher hands its batches and its frontier to importers,
 * whose operators read the publisher's own trace.
 *
 * History has been compacted, and not equally far on every worker. So an importer's workers first agree on a time from
 * which all of them are exact, and everything earlier appears at that time. The publisher holds compaction one step behind
 * its frontier, so that time is already complete, and an importer has an answer without waiting for more input.
 */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { GraphError } from "../../../DataflowError.ts"
import * as Exchange from "../../../Exchange.ts"
import type * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Timestamp from "../../../Timestamp.ts"
import type { Stream } from "../../engine/graph/index.ts"
import { withSchema } from "../record/index.ts"
import { arrange, Arranged, type Arrangement, type Deliveries } from "./arrange.ts"
import { layoutOf } from "./layout.ts"
import { type Access, type Delivery, deliveryFormat, type Reader } from "./reader.ts"
import { type Hold, remove } from "./trace.ts"
import { type AnyKey, type Collection, formatOf, groupingOf, unknownGrouping } from "./update.ts"
import type { UpdateBatch } from "./updateBatch.ts"

/** Stands for an arrangement in every dataflow that has to do with it. Across threads, make it at a module's top level. */
export interface Shared<A, K, T = number> {
  readonly name: string
  readonly schema: Schema.Schema<A>
  readonly key: Key.Key<A>
  readonly timestamp: Timestamp.Timestamp<T>
  readonly "~key"?: K
}

/** Names an arrangement that one dataflow will `publish` and others will `attach` to. */
export const shared = <A, const K extends Key.Key<A>, T = number>(options: {
  readonly name: string
  readonly schema: Schema.Schema<A>
  readonly key: K
  readonly timestamp?: Timestamp.Timestamp<T> | undefined
}): Shared<A, Key.Of<A, K>, T> => ({ ...options, timestamp: options.timestamp ?? Timestamp.number as never })

type Context = Operator.Context<unknown>

/** A published arrangement on one worker. */
interface Publication {
  readonly reader: Reader
  readonly importers: Set<Importer>
  frontier: ReadonlyArray<unknown>
  /** The frontier before this one. */
  since: ReadonlyArray<unknown>
  /** Its dataflow has gone. */
  ended: boolean
}

interface Importer extends Access {
  readonly publication: Publication
  readonly since: ReadonlyArray<unknown>
  /** Keeps the trace as it is until all of the dataflow's readers have been built. */
  readonly anchor: Hold
  readonly arrived: Array<UpdateBatch>
  wake: () => void
}

const slotOf = (context: Context, handle: object): { publication?: Publication | undefined } =>
  context.shared(handle, () => ({}))

/** Arranges a collection for other dataflows on the same workers. It has no records: list it under `probes`. */
export const publish = <A, K, E, R, T>(
  self: Collection<NoInfer<A>, E, R, NoInfer<T>>,
  handle: Shared<A, K, T>
): Stream<never, E, R, T> => {
  const { key, name, schema, timestamp } = handle
  const arranged = arrange(withSchema(self, formatOf(schema).schema), name, (record) => {
    if (self.timestamp.name === timestamp.name) return groupingOf(key as AnyKey, record)
    throw new Error(`it was declared with times of ${timestamp.name}, but is given times of ${self.timestamp.name}`)
  })
  return Operator.sink(
    arranged.stream,
    { name: `${name} (publish)`, stateless: true },
    ({ context, input }) =>
      Effect.gen(function*() {
        const slot = slotOf(context, handle)
        if (slot.publication !== undefined) {
          return yield* new GraphError({ operator: name, reason: "another dataflow already publishes it" })
        }
        const reader = arranged.reader(context, () => publication.since)
        const { elements } = input.frontier
        const importers = new Set<Importer>()
        const publication: Publication = { reader, importers, frontier: elements, since: elements, ended: false }
        slot.publication = publication
        yield* Effect.addFinalizer(() =>
          Effect.sync(() => {
            slot.publication = undefined
            publication.ended = true
            reader.trace.onUntidy = () => {}
            for (const importer of importers) importer.wake()
          })
        )
        return () => {
          input.forEach(({ container }) => {
            for (const importer of importers) importer.arrived.push(container as UpdateBatch)
            reader.acknowledge()
          })
          if (publication.frontier !== input.frontier.elements) {
            publication.since = publication.frontier
            publication.frontier = input.frontier.elements
            reader.trace.onUntidy()
          }
          for (const importer of importers) importer.wake()
        }
      })
  ) as Stream<never, E, R, T>
}

const importerOf = (context: Context, handle: { readonly name: string }): Importer => {
  const { publication } = slotOf(context, handle)
  if (publication === undefined) {
    const reason = "no running dataflow publishes it; start that one first, under the same Worker Layer"
    throw new GraphError({ operator: handle.name, reason })
  }
  const { reader: { position, trace }, since } = publication
  const anchor: Hold = { position, catchingUp: true, needs: () => since }
  const importer: Importer = {
    ...{ trace, position, imported: true, start: undefined, readers: [] },
    ...{ publication, since, anchor, arrived: [], wake: () => {} }
  }
  trace.holds.push(anchor)
  publication.importers.add(importer)
  return importer
}

/**
 * A published arrangement, without a copy. What it held before appears at its latest complete time, and changes follow at
 * their own times. The dataflow fails if the publisher's does, or is dropped before it has ended.
 */
export const attach = <A, K, T>(handle: Shared<A, K, T>): Arrangement<A, K, never, never, T> => {
  const { key, name, schema } = handle
  const timestamp: Timestamp.Timestamp<unknown> = handle.timestamp
  const access = (context: Context): Importer => context.local(starts, () => importerOf(context, handle))
  const starts: Stream<unknown, unknown, unknown, unknown> = Operator.source(
    { name: `${name} (start)`, timestamp, output: { schema: timestamp.schema } },
    ({ context, output }) => {
      const importer = access(context)
      const capability = output.initial()
      output.session(capability).giveAll([importer.trace.floor, ...importer.since])
      capability.drop()
      return Effect.as(Effect.addFinalizer(() => Effect.sync(() => detach(importer))), () => {})
    }
  )
  let grouping = unknownGrouping
  const stream: Deliveries = Operator.checked(name, starts, () => {
    grouping = groupingOf(key as AnyKey, schema)
    return Operator.make({
      name,
      inputs: { starts },
      contracts: { starts: Exchange.broadcast },
      outputs: { deliveries: deliveryFormat },
      summaries: {}
    }, ({ context, inputs, outputs }) => relay(context, access(context), inputs.starts, outputs.deliveries)).deliveries
  })
  return new Arranged(stream, { record: schema, layout: layoutOf(schema), grouping, prompt: false, access }, 0) as never
}

const detach = (importer: Importer): void => {
  const { anchor, publication, readers, trace } = importer
  publication.importers.delete(importer)
  for (const hold of [anchor, ...readers]) remove(trace.holds, hold)
  trace.settle()
  trace.onUntidy()
}

const relay = (
  context: Context,
  importer: Importer,
  starts: Operator.Input<unknown, unknown, unknown>,
  output: Operator.Output<never, unknown, Delivery>
): Operator.Logic => {
  const { arrived, publication } = importer
  const { timestamp } = context
  const capabilities = Operator.capabilitySet(context, output, output.initial(timestamp.minimum))
  const fromStart = (time: unknown): unknown => timestamp.lattice!.join(time, importer.start)
  const send = (time: unknown, delivery: Delivery): void =>
    output.session(capabilities.covering(time), time).giveContainer(delivery)
  let started = false
  importer.start = timestamp.minimum
  importer.wake = () => context.activate()
  return () => {
    if (publication.ended && publication.frontier.length > 0) {
      throw new Error("the dataflow that publishes it failed, or was dropped before its end")
    }
    if (!started) {
      starts.forEach((message) => message.records.forEach((time) => importer.start = fromStart(time)))
      if (!starts.frontier.isEmpty) return
      started = true
      remove(importer.trace.holds, importer.anchor)
      send(importer.start, "history")
    }
    for (const batch of arrived.splice(0)) send(fromStart(batch.times[0]), batch)
    capabilities.downgrade(publication.frontier.map(fromStart))
  }
}
