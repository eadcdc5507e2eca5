import { hasProperty } from "effect/Predicate"

const used = new WeakSet<object>()

/** Refuses an iterable that is its own iterator, such as a generator, the second time: it would seem to be empty. */
export const fromTheStart = <A>(records: Iterable<A>): Iterable<A> => {
  if (!hasProperty(records, "next") || typeof records.next !== "function") return records
  if (used.has(records)) {
    throw new Error(
      "its records are an iterator, which can be read only once; give an array, or { [Symbol.iterator]: generatorFunction }"
    )
  }
  used.add(records)
  return records
}
