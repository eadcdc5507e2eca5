/** Arrangements: a trace on each worker, and the stream that tells readers of each batch that is added to it. */
import { type Pipeable, pipeArguments } from "effect/Pipeable"
import { hasProperty } from "effect/Predicate"
import type { Covariant } from "effect/Types"
import * as Operator from "../../../Operator.ts"
import type { Stream } from "../../engine/graph/index.ts"
import { whenCaughtUp } from "./backpressure.ts"
import { Journal, SizeEstimator } from "./journal.ts"
import { type Layout, layoutOf } from "./layout.ts"
import { keyReaderOf } from "./loops.ts"
import { type Access, type Delivery, deliveryFormat, Reader } from "./reader.ts"
import type { Stage } from "./stage.ts"
import { Trace } from "./trace.ts"
import {
  type AnyCollection,
  type AnySchema,
  described,
  type Grouping,
  keyOfFirst,
  latticeOf,
  recordSchema,
  routeBy,
  type SavedRow,
  savedRowSchema,
  unknownGrouping
} from "./update.ts"
import type { UpdateBatch } from "./updateBatch.ts"
import { upkeep } from "./upkeep.ts"

const TypeId = "~effect-dataflow/Arrangement"

/** A collection of records `A`, indexed by keys `K`. Every operator that is given it reads the one index. */
export interface Arrangement<out A, out K, out E = never, out R = never, out T = number> extends Pipeable {
  readonly [TypeId]: {
    readonly _A: Covariant<A>
    readonly _K: Covariant<K>
    readonly _E: Covariant<E>
    readonly _R: Covariant<R>
    readonly _T: Covariant<T>
  }
}

export type Deliveries = Stream<never, unknown, unknown, unknown, Delivery>

interface Origin {
  readonly record: AnySchema
  readonly layout: Layout
  readonly grouping: Grouping
  /** Each delivery is all that there will be at its time, and comes after those of earlier times. */
  readonly prompt: boolean
  readonly access: (context: Operator.Context<unknown>) => Access
}

/** What every `Arrangement` is. */
export class Arranged {
  readonly [TypeId]: unknown = TypeId
  readonly stream: Deliveries
  readonly origin: Origin
  /** How many loops it has entered. */
  readonly depth: number

  constructor(stream: Deliveries, origin: Origin, depth: number) {
    this.stream = stream
    this.origin = origin
    this.depth = depth
  }

  /** For an operator that reads `stream`, while it is being built. It must acknowledge each delivery, in order. */
  reader(context: Operator.Context<unknown>, wanted: () => ReadonlyArray<unknown>): Reader {
    return new Reader(this.origin.access(context), this.depth, wanted)
  }

  pipe(): unknown {
    return pipeArguments(this, arguments)
  }
}

export const isArranged = (value: unknown): value is Arranged => hasProperty(value, TypeId)

/**
 * `group` may throw, which makes an arrangement that fails to start. One that is a stage of an operator takes that
 * operator's `meaning`, so that the stages resume, or start afresh, all together.
 */
export const arrange = (
  self: AnyCollection,
  name: string,
  group: (record: AnySchema) => Grouping,
  meaning?: Operator.Identity["meaning"]
): Arranged => {
  const record = recordSchema(self)
  const layout = layoutOf(record)
  let grouping = unknownGrouping
  const access = (context: Operator.Context<unknown>): Access =>
    context.local(stream, () => ({
      trace: new Trace(self.timestamp, grouping.schema, layout),
      position: 0,
      imported: false,
      start: undefined,
      readers: []
    }))
  const stream: Deliveries = Operator.checked(name, self, () => {
    latticeOf(self.timestamp)
    grouping = group(record)
    const readKeys = keyReaderOf(grouping)
    return Operator.unary(
      described(self),
      { name, contract: routeBy(grouping), output: deliveryFormat },
      ({ context, input, output }) => {
        const { trace } = access(context)
        const keys: Array<unknown> = []
        /** Of the message being read, which is all that most times get. */
        let count = 0
        const pending = Operator.notificator(context, [input], output, (time) => new OpenTime(trace.stage(time, count)))
        const keepUp = upkeep(context, trace)
        const hold = declareState(context, trace, pending, record, grouping, meaning)
        context.reportSize(() => trace.size)

        const seal = (capability: Operator.Capability<unknown>, open: OpenTime): void => {
          const batch = trace.add(open.stage)
          for (const rows of open.held) rows.drop()
          if (batch !== undefined) output.session(capability).giveContainer(batch)
        }
        const step = whenCaughtUp(pending, seal, () => {
          for (let message = input.next(); message !== undefined; message = input.next()) {
            count = message.count
            const open = pending.at(message)
            readKeys(message.records, keys)
            open.stage.addAll(keys, message.records)
            hold(open, count)
          }
        })
        return () => {
          step()
          keepUp()
        }
      }
    )
  })
  return new Arranged(stream, { record, layout, grouping, prompt: true, access }, 0)
}

/** The updates of a time that is not complete. */
class OpenTime {
  declare readonly stage: Stage
  readonly held: Array<Operator.HeldRows> = []

  constructor(stage: Stage) {
    this.stage = stage
  }
}

/**
 * From a large load V8 would learn to make a literal of this in the old generation, where each would keep a small batch
 * alive long after its time.
 */
class RowsAt implements Operator.Rows<SavedRow> {
  declare readonly length: number
  declare readonly bytes: number
  declare readonly rowAt: (row: number) => SavedRow

  constructor(length: number, bytes: number, rowAt: (row: number) => SavedRow) {
    this.length = length
    this.bytes = bytes
    this.rowAt = rowAt
  }
}

/** What this returns makes an open time's latest rows part of the state. */
const declareState = (
  context: Operator.Context<unknown>,
  trace: Trace,
  pending: Operator.Notificator<unknown, OpenTime>,
  record: AnySchema,
  grouping: Grouping,
  meaning: Operator.Identity["meaning"] = { key: grouping.meaning }
): (open: OpenTime, count: number) => void => {
  const { keys, layout: { read } } = trace
  const sizes = new SizeEstimator()
  const rowOf = (batch: UpdateBatch, row: number): SavedRow => [read(batch, row), batch.timeAt(row), batch.numbers[row]]
  const hold = ({ held, stage }: OpenTime, length: number): void => {
    const from = stage.rows.length - length
    const bytes = length * sizes.bytesPerRow(stage.rows, from)
    held.push(unsealed.add(new RowsAt(length, bytes, (row) => rowOf(stage.rows, from + row))))
  }
  const restoreHistory = (rows: ReadonlyArray<SavedRow>): void => trace.restore(rows, (i) => grouping.get(rows[i][0]))
  const restoreOpen = (rows: ReadonlyArray<SavedRow>): void => {
    const added = new Map<OpenTime, number>()
    for (const [value, time, diff] of rows) {
      const open = pending.restore(time)
      open.stage.add(keys.acquire(grouping.get(value)), value, diff)
      added.set(open, (added.get(open) ?? 0) + 1)
    }
    added.forEach((count, open) => hold(open, count))
  }
  const rows = { schema: savedRowSchema(record, context.timestamp), placement: { key: keyOfFirst(grouping) } }
  const updates = context.batches<SavedRow>({ ...rows, name: "updates", meaning, restore: restoreHistory })
  const unsealed = context.batches<SavedRow>({ ...rows, name: "open updates", meaning, restore: restoreOpen })
  context.formerState<SavedRow>({ ...rows, name: "history", restore: restoreHistory })
  context.formerState<SavedRow>({ ...rows, name: "pending", restore: restoreOpen })
  trace.journal = new Journal(updates, rowOf)
  return hold
}
