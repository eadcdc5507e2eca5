/** Operators on single updates, and `consolidate`. */
import { dual } from "effect/Function"
import * as Operator from "../../../Operator.ts"
import { concat as concatStreams, type MapOptions, type Named, Records } from "../record/index.ts"
import { whenCaughtUp } from "./backpressure.ts"
import { Counts } from "./counts.ts"
import {
  type AnyCollection,
  type AnyUpdate,
  byRecord,
  type Collection,
  described,
  formatOf,
  isDataFirst,
  keyOfFirst,
  recordSchema,
  routeBy,
  sameFormat,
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

type AnyOptions = MapOptions<unknown>

/** Replaces each record. Without a Schema, the new ones must be plain data. */
export const map: {
  <A, E, R, T, B>(
    self: Collection<A, E, R, T>,
    f: (record: A) => B,
    options?: MapOptions<B>
  ): Collection<B, E, R, T>
  <A, B>(
    f: (record: A) => B,
    options?: MapOptions<B>
  ): <E, R, T>(self: Collection<A, E, R, T>) => Collection<B, E, R, T>
} = dual(
  isDataFirst,
  (self: AnyCollection, f: (record: unknown) => unknown, options?: AnyOptions): AnyCollection =>
    after(
      self,
      Records.map(self, (update): AnyUpdate => [f(update[0]), update[1]], {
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
    options?: MapOptions<B>
  ): Collection<B, E, R, T>
  <A, B>(
    f: (record: A) => Iterable<B>,
    options?: MapOptions<B>
  ): <E, R, T>(self: Collection<A, E, R, T>) => Collection<B, E, R, T>
} = dual(
  isDataFirst,
  (self: AnyCollection, f: (record: unknown) => Iterable<unknown>, options?: AnyOptions): AnyCollection =>
    after(
      self,
      Records.flatMap(self, (update) => withDiff(f(update[0]), update[1]), {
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
    options?: Named
  ): <E, R, T, C = unknown>(self: Collection<A, E, R, T, C>) => Collection<B, E, R, T, C>
  <A>(
    f: (record: NoInfer<A>) => boolean,
    options?: Named
  ): <E, R, T, C = unknown>(self: Collection<A, E, R, T, C>) => Collection<A, E, R, T, C>
  <A, E, R, T, B extends A, C = unknown>(
    self: Collection<A, E, R, T, C>,
    f: (record: A) => record is B,
    options?: Named
  ): Collection<B, E, R, T, C>
  <A, E, R, T, C = unknown>(
    self: Collection<A, E, R, T, C>,
    f: (record: A) => boolean,
    options?: Named
  ): Collection<A, E, R, T, C>
} = dual(
  isDataFirst,
  (self: AnyCollection, f: (record: unknown) => boolean, options?: Named): AnyCollection =>
    after(self, Records.filter(self, (update) => f(update[0]), options))
)

/** The same records with their counts negated. Concatenating it subtracts. */
export const negate = <A, E, R, T, C = unknown>(self: Collection<A, E, R, T, C>): Collection<A, E, R, T, C> =>
  Records.reformat(
    Records.map(self, (update) => [update[0], -update[1]] as const, { name: "negate", schema: self.schema }),
    { schema: self.schema, container: self.container },
    "negate"
  )

/** The records of both, with their counts added and the Schema of the first. */
export const concat: {
  <B, E2, R2, T>(
    that: Collection<B, E2, R2, T>
  ): <A, E, R, C = unknown>(self: Collection<A, E, R, T, C> & Accepts<A, B>) => Collection<A, E | E2, R | R2, T, C>
  <A, E, R, T, E2, R2, C = unknown>(
    self: Collection<A, E, R, T, C>,
    that: Collection<NoInfer<A>, E2, R2, NoInfer<T>>
  ): Collection<A, E | E2, R | R2, T, C>
} = dual(2, (self: AnyCollection, that: AnyCollection): AnyCollection => concatStreams(self, that))

type Accepts<A, B> = [B] extends [A] ? unknown : { readonly "the records to add do not fit this collection": B }

/** The same collection, with one update at most for each record at each time, sent once the time is complete. */
export const consolidate: {
  (options?: Named): <A, E, R, T, C = unknown>(self: Collection<A, E, R, T, C>) => Collection<A, E, R, T, C>
  <A, E, R, T, C = unknown>(self: Collection<A, E, R, T, C>, options?: Named): Collection<A, E, R, T, C>
} = dual(isDataFirst, (self: AnyCollection, options?: Named): AnyCollection => {
  const schema = recordSchema(self)
  const grouping = byRecord(schema)
  return markQuiet(Operator.unary(
    described(self),
    { name: options?.name ?? "consolidate", contract: routeBy(grouping), output: sameFormat(self) },
    ({ context, input, output }) => {
      const counts = new Counts(schema)
      const label = context.timestamp.schema
      const sums = context.sectionedTable({
        name: "sums",
        label,
        key: schema,
        value: counts.schema,
        accumulators: counts
      })
      const pending = Operator.notificator(context, [input], output, (time) => sums.section(time))
      const pace = Operator.pace(context)
      function* send(
        capability: Operator.Capability<unknown>,
        section: Operator.Section<unknown, unknown>
      ): Operator.Work {
        const session = output.session(capability)
        for (const id of section.ids()) {
          if (counts.countAt(id) !== 0) session.give([counts.recordAt(id, sums.keyAt(id)), counts.countAt(id)])
          if (pace.isDue()) yield
        }
        section.drop()
      }
      context.formerState<SavedRow>({
        name: "pending",
        schema: savedRowSchema(schema, context.timestamp),
        placement: { key: keyOfFirst(grouping) },
        restore: (saved) =>
          saved.forEach(([record, time, diff]) => counts.add(sums.section(time).add(record), record, diff))
      })
      context.onRestored(() => sums.sections().forEach(({ label }) => pending.restore(label)))
      return whenCaughtUp(pending, send, () => {
        for (let message = input.next(); message !== undefined; message = input.next()) {
          const section = pending.at(message)
          for (const update of message.records) counts.add(section.add(update[0]), update[0], update[1])
        }
      })
    }
  ))
})
