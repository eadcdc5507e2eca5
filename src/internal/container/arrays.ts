/** Ways to make arrays that keep V8 on its fast paths. */

const empty: ReadonlyArray<unknown> = [undefined].slice(1)

/**
 * An empty array for one batch. Once V8 has seen a literal's arrays live long, as preloaded ones do, it makes them all
 * in the old generation, where each would keep its records alive until a full collection. A copy has no such history.
 */
export const youngArray = <A>(): Array<A> => empty.slice() as Array<A>

/** An array to be filled by index. `Array.from({ length })` is many times slower. */
export const arrayOfLength = <A>(length: number): Array<A> => new Array<A>(length)

/** Like `items.map`, whose result changes its hidden class once the caller is optimized, and so deoptimizes its readers. */
export const mapSteadily = <A, B>(items: ReadonlyArray<A>, f: (item: A) => B): Array<B> => {
  const results = youngArray<B>()
  for (let i = 0; i < items.length; i++) results.push(f(items[i]))
  return results
}
