/** How records get into collections, and out to plain streams. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Dataflow from "../../../Dataflow.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Stream from "../../../Stream.ts"
import type { Timestamp } from "../../../Timestamp.ts"
import * as Value from "../../../Value.ts"
import { keyed, type Ledger, noRows } from "./keyed.ts"
import { consolidate, withDiff } from "./linear.ts"
import { type AnySchema, byRecord, type Collection, recordSchema, type Update, updateSchema } from "./update.ts"

/** What an input holds, and its times. */
export interface InputOptions<A, T> extends Stream.Named {
  /** Without one, records must be plain data. */
  readonly schema?: Schema.Schema<A> | undefined
  readonly timestamp?: Timestamp<T> | undefined
  /** The time that it starts at, if not the initial one. */
  readonly start?: NoInfer<T> | undefined
}

const orData = <A>(schema: Schema.Schema<A> | undefined): Schema.Schema<A> => schema ?? Value.Data as Schema.Schema<A>

/** A collection that the program changes while the dataflow runs, with `insert` and `remove`. */
export const input = <A, T = number>(options: InputOptions<A, T> = {}): Dataflow.Input<Update<A>, T> =>
  Dataflow.input({ ...options, schema: updateSchema(orData(options.schema)) })

/** Adds a copy of each record, by default at the time that the input is at. */
export const insert = <A, T, E>(
  input: Dataflow.InputHandle<Update<A>, T, unknown, E>,
  records: Iterable<NoInfer<A>>,
  options?: Dataflow.SendOptions<T>
): Effect.Effect<void, E> => Effect.suspend(() => input.sendAll(withDiff(records, 1), options))

/** Takes away a copy of each record. Records are told apart by value. */
export const remove = <A, T, E>(
  input: Dataflow.InputHandle<Update<A>, T, unknown, E>,
  records: Iterable<NoInfer<A>>,
  options?: Dataflow.SendOptions<T>
): Effect.Effect<void, E> => Effect.suspend(() => input.sendAll(withDiff(records, -1), options))

/**
 * Completes what has been written to these inputs, by advancing them all past the latest time that any is at. Gives that
 * time, to wait for. Results wait for every input that they depend on, so name those that had no writes too.
 * Closed inputs are passed over, but one must be open.
 */
export const commit = <E>(...inputs: ReadonlyArray<Advancing<E>>): Effect.Effect<number, E> =>
  inputs.length === 0 ? Effect.die(new RangeError("commit needs at least one input")) : commitFrom(inputs, 0, undefined)

type Advancing<E> = Pick<Dataflow.InputHandle<never, number, never, E>, "advanceTo" | "frontier">

const commitFrom = <E>(
  inputs: ReadonlyArray<Advancing<E>>,
  at: number,
  latest: number | undefined
): Effect.Effect<number, E> => {
  if (at === inputs.length) {
    // If all are closed, the first says so.
    return latest === undefined ? Effect.as(inputs[0].advanceTo(0), 0) : Effect.succeed(latest)
  }
  return Effect.flatMap(
    inputs[at].frontier,
    (times) =>
      times.length === 0 ? commitFrom(inputs, at + 1, latest) : Effect.flatMap(
        commitFrom(inputs, at + 1, Math.max(latest ?? times[0], times[0])),
        (time) => Effect.as(advancePast(inputs[at], time), time)
      )
  )
}

/** While one commit waits for room, another fiber's may take the input further, which does just as well. */
const advancePast = <E>(input: Advancing<E>, time: number): Effect.Effect<void, E> =>
  Effect.catch(
    input.advanceTo(time + 1),
    (error) => Effect.flatMap(input.frontier, ([now]) => now > time + 1 ? Effect.void : Effect.fail(error))
  )

/** A key and its new record, or `undefined` to remove it. */
export type Upsert<K, A> = readonly [key: K, record: A | undefined]

const upsertSchemas = new WeakMap<AnySchema, AnySchema>()

/** The Schema of upserts. */
export const upsertSchema = <K, A>(key: Schema.Schema<K>, record: Schema.Schema<A>): Schema.Schema<Upsert<K, A>> => {
  const schema = Schema.Tuple([key, record === Value.Data ? record : Schema.UndefinedOr(record)])
  upsertSchemas.set(schema, record)
  return schema
}

/** An input of upserts, for `fromUpserts`. */
export const upsertInput = <K, A, T = number>(
  options: InputOptions<A, T> & { readonly key?: Schema.Schema<K> | undefined } = {}
): Dataflow.Input<Upsert<K, A>, T> =>
  Dataflow.input({ ...options, schema: upsertSchema(orData(options.key), orData(options.schema)) })

/**
 * The latest record of each key. Times must be totally ordered. Of a key's upserts at one time the last wins, so they
 * should all come from one worker, as those of an input do.
 */
export const fromUpserts = <K, A, E, R, T>(
  self: Stream.Stream<Upsert<K, A>, E, R, T>,
  { name = "fromUpserts" }: Stream.Named = {}
): Collection<A, E, R, T> =>
  Operator.checked(name, self, () => {
    if (!self.timestamp.total) throw new Error(`it needs totally ordered times, not ${self.timestamp.name}`)
    const schema: Schema.Schema<Upsert<unknown, unknown>> = self.schema ?? upsertSchema(Value.Data, Value.Data)
    const [key, state] = (["0", "1"] as const).map((at): AnySchema => Key.resolve(at, schema).schema)
    const upserts = Stream.withSchema(self, schema)
    const output = upsertSchemas.get(schema) ?? state
    return keyed(upserts, { name, grouping: byRecord(key), output, state, ledger: latest }) as Collection<A, E, R, T>
  })

const latest = (): Ledger<Upsert<unknown, unknown>, unknown> => {
  const records: Array<unknown> = []
  return {
    extra: 0,
    reserve(limit) {
      while (records.length < limit) records.push(undefined)
    },
    add(groups, upserts) {
      for (let i = 0; i < upserts.length; i++) records[groups[i]] = upserts[i][1]
    },
    rows: (group) => records[group] === undefined ? noRows : [[records[group], 1]],
    release: (group) => records[group] === undefined,
    save: (group) => records[group],
    restore: (group, record) => records[group] = record
  }
}

/** Inserts each record at its time, for good. A stream of updates is a collection as it is. */
export const fromStream = <A, E, R, T>(self: Stream.Stream<A, E, R, T>): Collection<A, E, R, T> =>
  Stream.map(self, (record): Update<A> => [record, 1], {
    name: "fromStream",
    schema: updateSchema(orData(self.schema))
  })

/** A collection that never changes. */
export const fromIterable = <A, T = number>(
  records: Iterable<A>,
  options: Omit<InputOptions<A, T>, "start"> = {}
): Collection<A, never, never, T> => fromStream(Stream.fromIterable(records, options))

/** Each copy that the collection gains, at the time when it does. For what it loses, `negate` it first. */
export const insertions = <A, E, R, T>(self: Collection<A, E, R, T>): Stream.Stream<A, E, R, T> =>
  Stream.flatMap(consolidate(self), function*([record, diff]) {
    for (let i = 0; i < diff; i++) yield record
  }, { name: "insertions", schema: recordSchema(self) as Schema.Schema<A> })
