/** Operators on single updates, and `consolidate`. */
import { dual } from "effect/Function"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Stream from "../../../Stream.ts"
import {
  type AnyCollection,
  type AnyUpdate,
  byRecord,
  checkDiff,
  type Collection,
  described,
  formatOf,
  isDataFirst,
  keyOfFirst,
  recordSchema,
  routeBy,
  type SavedRow,
  savedRowSchema
} from "./update.ts"

/** Collections that send nothing at a time at which nothing before them has really changed, so a loop through one ends. */
const quiet = new WeakSet<AnyCollection>()

export const isQuiet = (self: AnyCollection): boolean => quiet.has(self)

export const markQuiet = (self: AnyCollection): AnyCollection => {
  quiet.add(self)
  return self
}

const after = (source: AnyCollection, result: AnyCollection): AnyCollection =>
  isQuiet(source) ? markQuiet(result) : result

type AnyOptions = Stream.MapOptions<unknown>

/** Replaces each record. Without a Schema, the new ones must be plain data. */
export const map: {
  <A, E, R, T, B>(
    self: Collection<A, E, R, T>,
    f: (record: A) => B,
    options?: Stream.MapOptions<B>
  ): Collection<B, E, R, T>
  <A, B>(
    f: (record: A) => B,
    options?: Stream.MapOptions<B>
  ): <E, R, T>(self: Collection<A, E, R, T>) => Collection<B, E, R, T>
} = dual(
  isDataFirst,
  (self: AnyCollection, f: (record: unknown) => unknown, options?: AnyOptions): AnyCollection =>
    after(
      self,
      Stream.map(self, (update): AnyUpdate => [f(update[0]), update[1]], {
        name: options?.name,
        ...formatOf(options?.schema)
      })
    )
)

/** Replaces each record with any number. */
export const flatMap: {
  <A, E, R, T, B>(
    self: Collection<A, E, R, T>,
    f: (record: A) => Iterable<B>,
    options?: Stream.MapOptions<B>
  ): Collection<B, E, R, T>
  <A, B>(
    f: (record: A) => Iterable<B>,
    options?: Stream.MapOptions<B>
  ): <E, R, T>(self: Collection<A, E, R, T>) => Collection<B, E, R, T>
} = dual(
  isDataFirst,
  (self: AnyCollection, f: (record: unknown) => Iterable<unknown>, options?: AnyOptions): AnyCollection =>
    after(
      self,
      Stream.flatMap(self, (update) => withDiff(f(update[0]), update[1]), {
        name: options?.name,
        ...formatOf(options?.schema)
      })
    )
)

/** Each record as an update, no faster than they are asked for. */
export const withDiff = <A>(records: Iterable<A>, diff: number): Iterable<readonly [A, number]> =>
  Array.isArray(records) && records.length <= 64
    ? records.map((record: A) => [record, diff] as const)
    : new WithDiff(records[Symbol.iterator](), diff)

/** Several times faster than a generator, which matters when a large collection is loaded. */
class WithDiff<A> implements IterableIterator<readonly [A, number]> {
  declare private readonly records: Iterator<A>
  declare private readonly diff: number

  constructor(records: Iterator<A>, diff: number) {
    this.records = records
    this.diff = diff
  }

  next(): IteratorResult<readonly [A, number], undefined> {
    const next = this.records.next()
    return next.done === true ? { done: true, value: undefined } : { done: false, value: [next.value, this.diff] }
  }

  return(): IteratorResult<never, undefined> {
    this.records.return?.()
    return { done: true, value: undefined }
  }

  [Symbol.iterator](): this {
    return this
  }
}

/** Keeps the records that pass. */
export const filter: {
  <A, B extends A>(
    f: (record: NoInfer<A>) => record is B,
    options?: Stream.Named
  ): <E, R, T>(self: Collection<A, E, R, T>) => Collection<B, E, R, T>
  <A>(
    f: (record: NoInfer<A>) => boolean,
    options?: Stream.Named
  ): <E, R, T>(self: Collection<A, E, R, T>) => Collection<A, E, R, T>
  <A, E, R, T, B extends A>(
    self: Collection<A, E, R, T>,
    f: (record: A) => record is B,
    options?: Stream.Named
  ): Collection<B, E, R, T>
  <A, E, R, T>(self: Collection<A, E, R, T>, f: (record: A) => boolean, options?: Stream.Named): Collection<A, E, R, T>
} = dual(
  isDataFirst,
  (self: AnyCollection, f: (record: unknown) => boolean, options?: Stream.Named): AnyCollection =>
    after(self, Stream.filter(self, (update) => f(update[0]), options))
)

/** The same records with their counts negated. Concatenating it subtracts. */
export const negate = <A, E, R, T>(self: Collection<A, E, R, T>): Collection<A, E, R, T> =>
  Stream.map(self, (update) => [update[0], -update[1]] as const, { name: "negate", schema: self.schema })

/** The records of both, with their counts added and the Schema of the first. */
export const concat: {
  <B, E2, R2, T>(
    that: Collection<B, E2, R2, T>
  ): <A, E, R>(self: Collection<A, E, R, T> & Accepts<A, B>) => Collection<A, E | E2, R | R2, T>
  <A, E, R, T, E2, R2>(
    self: Collection<A, E, R, T>,
    that: Collection<NoInfer<A>, E2, R2, NoInfer<T>>
  ): Collection<A, E | E2, R | R2, T>
} = dual(2, (self: AnyCollection, that: AnyCollection): AnyCollection => Stream.concat(self, that))

type Accepts<A, B> = [B] extends [A] ? unknown : { readonly "the records to add do not fit this collection": B }

/** The sums of one time. */
interface Sums {
  readonly records: Key.Index<unknown>
  diffs: Array<number>
}

/** The same collection, with one update at most for each record at each time, sent once the time is complete. */
export const consolidate: {
  (options?: Stream.Named): <A, E, R, T>(self: Collection<A, E, R, T>) => Collection<A, E, R, T>
  <A, E, R, T>(self: Collection<A, E, R, T>, options?: Stream.Named): Collection<A, E, R, T>
} = dual(isDataFirst, (self: AnyCollection, options?: Stream.Named): AnyCollection => {
  const schema = recordSchema(self)
  const grouping = byRecord(schema)
  return markQuiet(Operator.unary(
    described(self),
    { name: options?.name ?? "consolidate", contract: routeBy(grouping), output: formatOf(schema) },
    ({ context, input, output }) => {
      const spare: Array<Sums> = []
      const pending = Operator.notificator(
        context,
        [input],
        output,
        (): Sums => spare.pop() ?? { records: Key.index(schema), diffs: [] }
      )
      const add = ({ diffs, records }: Sums, record: unknown, diff: number): void => {
        const id = records.intern(record)
        diffs[id] = checkDiff((id < diffs.length ? diffs[id] : 0) + checkDiff(diff))
      }
      const send = (capability: Operator.Capability<unknown>, sums: Sums): void => {
        const { diffs, records } = sums
        const session = output.session(capability)
        for (let id = 0; id < diffs.length; id++) if (diffs[id] !== 0) session.give([records.keyAt(id), diffs[id]])
        if (diffs.length > context.batchSize || spare.length >= 4) return
        records.clear()
        sums.diffs = []
        spare.push(sums)
      }
      context.state<SavedRow>({
        name: "pending",
        schema: savedRowSchema(schema, context.timestamp),
        placement: { key: keyOfFirst(grouping) },
        save: () =>
          [...pending.entries()].flatMap(([time, { diffs, records }]) =>
            diffs.map((diff, id): SavedRow => [records.keyAt(id), time, diff])
          ),
        restore: (saved) => saved.forEach(([record, time, diff]) => add(pending.restore(time), record, diff))
      })
      return () => {
        for (let message = input.next(); message !== undefined; message = input.next()) {
          const sums = pending.at(message)
          for (const update of message.records) add(sums, update[0], update[1])
        }
        pending.forEach(send)
      }
    }
  ))
})
