/** Binary search. Each gives a position from `from` to `to`, both included. */

/** The first position whose item is not less than `target`. */
export const lowerBound = (sorted: ArrayLike<number>, target: number, from: number, to: number): number => {
  let low = from
  let high = to
  while (low < high) {
    const middle = low + high >>> 1
    if (sorted[middle] < target) low = middle + 1
    else high = middle
  }
  return low
}

/** The first position whose item is greater than `target`. */
export const upperBound = (sorted: ArrayLike<number>, target: number, from: number, to: number): number => {
  let low = from
  let high = to
  while (low < high) {
    const middle = low + high >>> 1
    if (sorted[middle] <= target) low = middle + 1
    else high = middle
  }
  return low
}

/** The first position that is not before what is sought. Those that are must all come first. */
export const partitionPoint = (from: number, to: number, isBefore: (position: number) => boolean): number => {
  let low = from
  let high = to
  while (low < high) {
    const middle = low + high >>> 1
    if (isBefore(middle)) low = middle + 1
    else high = middle
  }
  return low
}
