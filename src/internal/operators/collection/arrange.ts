/** Arrangements: a trace on each worker, and the stream that tells readers of each batch that is added to it. */
import { type Pipeable, pipeArguments } from "effect/Pipeable"
import { hasProperty } from "effect/Predicate"
import type { Covariant } from "effect/Types"
import * as Operator from "../../../Operator.ts"
import type * as Stream from "../../../Stream.ts"
import { keyReaderOf } from "./loops.ts"
import { type Access, type Delivery, Reader } from "./reader.ts"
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

export type Deliveries = Stream.Stream<Delivery, unknown, unknown, unknown>

interface Origin {
  readonly record: AnySchema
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

/** `group` may throw, which makes an arrangement that fails to start. */
export const arrange = (self: AnyCollection, name: string, group: (record: AnySchema) => Grouping): Arranged => {
  const record = recordSchema(self)
  let grouping = unknownGrouping
  const access = (context: Operator.Context<unknown>): Access =>
    context.local(stream, () => ({
      trace: new Trace(self.timestamp, grouping.schema, record),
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
      { name, contract: routeBy(grouping), output: Operator.records<Delivery>() },
      ({ context, input, output }) => {
        const { trace } = access(context)
        const keys: Array<unknown> = []
        const pending = Operator.notificator(context, [input], output, () => trace.stage())
        const keepUp = upkeep(context, trace)
        context.reportSize(() => trace.size)
        declareState(context, trace, pending, record, grouping)

        const seal = (capability: Operator.Capability<unknown>, stage: Stage): void => {
          const batch = trace.add(stage, capability.time)
          if (batch !== undefined) output.session(capability).give(batch)
        }
        return () => {
          for (let message = input.next(); message !== undefined; message = input.next()) {
            readKeys(message.records, keys)
            pending.at(message).addAll(keys, message.records)
          }
          pending.forEach(seal)
          keepUp()
        }
      }
    )
  })
  return new Arranged(stream, { record, grouping, prompt: true, access }, 0)
}

const declareState = (
  context: Operator.Context<unknown>,
  trace: Trace,
  pending: Operator.Notificator<unknown, Stage>,
  record: AnySchema,
  grouping: Grouping
): void => {
  const rows = { schema: savedRowSchema(record, context.timestamp), placement: { key: keyOfFirst(grouping) } }
  context.state<SavedRow>({
    ...rows,
    name: "history",
    *save() {
      for (const [row] of trace.rows()) yield row
    },
    restore: (saved) => trace.restore(saved, (i) => grouping.get(saved[i][0]))
  })
  context.state<SavedRow>({
    ...rows,
    name: "pending",
    *save() {
      for (const [time, { rows }] of pending.entries()) {
        for (let row = 0; row < rows.length; row++) yield [trace.layout.read(rows, row), time, rows.numbers[row]]
      }
    },
    restore(saved) {
      for (const [value, time, diff] of saved) {
        pending.restore(time).add(trace.keys.acquire(grouping.get(value)), value, diff)
      }
    }
  })
}
