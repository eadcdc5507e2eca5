/** A seeded generator, so that a failing case can be found again from its seed. */
export const random = (seed: number) => {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1
  const below = (bound: number) => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return Math.floor((state >>> 0) / 2 ** 32 * bound)
  }
  below(1)
  return {
    below,
    pick: <A>(items: ReadonlyArray<A>) => items[below(items.length)],
    list: <A>(most: number, make: (index: number) => A) => Array.from({ length: below(most + 1) }, (_, i) => make(i))
  }
}

export type Random = ReturnType<typeof random>
