/** How records get into collections, and out to plain streams. */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import type { Timestamp } from "../../../Timestamp.ts"
import * as Value from "../../../Value.ts"
import type { Format, Stream } from "../../engine/graph/index.ts"
import {
  atOwnTimes,
  flatMap,
  fromIterable as streamFromIterable,
  map,
  type Named,
  reformat,
  withSchema
} from "../record/index.ts"
import { ledgered } from "./ledgered.ts"
import { latestLedger } from "./ledgers.ts"
import { consolidate } from "./linear.ts"
import { type AnySchema, byRecord, type Collection, recordSchema, type Update, updateSchema } from "./update.ts"

/** What an input holds, and its times. */
export interface InputOptions<A, T> extends Named {
  /** Without one, records must be plain data. */
  readonly schema?: Schema.Schema<A> | undefined
  readonly timestamp?: Timestamp<T> | undefined
  /** The time that it starts at, if not the initial one. */
  readonly start?: NoInfer<T> | undefined
}

/** Pins the container of a collection's updates, whatever the Layer says. */
export type ContainerOption<A, C> = Pick<Format<Update<A>, C>, "container">

export const orData = <A>(schema: Schema.Schema<A> | undefined): Schema.Schema<A> =>
  schema ?? Value.Data as Schema.Schema<A>

/** A key and its new record, or `undefined` to remove it. */
export type Upsert<K, A> = readonly [key: K, record: A | undefined]

const upsertSchemas = new WeakMap<AnySchema, AnySchema>()

/** The Schema of upserts. */
export const upsertSchema = <K, A>(key: Schema.Schema<K>, record: Schema.Schema<A>): Schema.Schema<Upsert<K, A>> => {
  const schema = Schema.Tuple([key, record === Value.Data ? record : Schema.UndefinedOr(record)])
  upsertSchemas.set(schema, record)
  return schema
}

/**
 * The latest record of each key. Times must be totally ordered. Of a key's upserts at one time the last wins, so they
 * should all come from one worker, as those of an input do.
 */
export const fromUpserts = <K, A, E, R, T>(
  self: Stream<Upsert<K, A>, E, R, T>,
  { name = "fromUpserts" }: Named = {}
): Collection<A, E, R, T> =>
  Operator.checked(name, self, () => {
    if (!self.timestamp.total) throw new Error(`it needs totally ordered times, not ${self.timestamp.name}`)
    const schema: Schema.Schema<Upsert<unknown, unknown>> = self.schema ?? upsertSchema(Value.Data, Value.Data)
    const [key, state] = (["0", "1"] as const).map((at): AnySchema => Key.resolve(at, schema).schema)
    const upserts = withSchema(atOwnTimes(self), schema)
    const output = upsertSchemas.get(schema) ?? state
    const options = { name, grouping: byRecord(key), output, formerState: state, ledger: latestLedger(key, state) }
    return ledgered(upserts, options) as Collection<A, E, R, T>
  })

/** Inserts each record at its time, or its event time if it has one, for good. A stream of updates is a collection as it is. */
export const fromStream = <A, E, R, T>(self: Stream<A, E, R, T>): Collection<A, E, R, T> =>
  map(atOwnTimes(self), (record): Update<A> => [record, 1], {
    name: "fromStream",
    schema: updateSchema(orData(self.schema))
  })

/** A collection that never changes. */
export const fromIterable = <A, T = number, C = unknown>(
  records: Iterable<A>,
  { container, ...options }: Omit<InputOptions<A, T>, "start"> & ContainerOption<A, C> = {}
): Collection<A, never, never, T, C> => {
  const updates = fromStream(streamFromIterable(records, options))
  return reformat(updates, { schema: updates.schema, container }, "pin")
}

/** Each copy that the collection gains, at the time when it does. For what it loses, `negate` it first. */
export const insertions = <A, E, R, T>(self: Collection<A, E, R, T>): Stream<A, E, R, T> =>
  flatMap(consolidate(self), function*([record, diff]) {
    for (let i = 0; i < diff; i++) yield record
  }, { name: "insertions", schema: recordSchema(self) as Schema.Schema<A> })
