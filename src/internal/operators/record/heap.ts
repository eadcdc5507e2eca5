/** Items by time, the earliest first. Those of one time come in no fixed order. */
export class Heap<A> {
  private readonly times: Array<number> = []
  private readonly items: Array<A> = []

  /** The earliest time, or `Infinity` if it is empty. */
  get earliest(): number {
    return this.times.length === 0 ? Infinity : this.times[0]
  }

  /** In no fixed order. */
  get all(): ReadonlyArray<A> {
    return this.items
  }

  push(time: number, item: A): void {
    this.rise(this.times.length, time, item)
  }

  /** It must not be empty. */
  pop(): A {
    const { items, times } = this
    const first = items[0]
    const time = times.pop()!
    const item = items.pop()!
    const size = times.length
    if (size === 0) return first
    // The gap sinks to a leaf, with no branch on which child is less, and the last item rises from there.
    let at = 0
    for (let child = 1; child < size; child = 2 * at + 1) {
      if (child + 1 < size) child += +(times[child + 1] < times[child])
      times[at] = times[child]
      items[at] = items[child]
      at = child
    }
    this.rise(at, time, item)
    return first
  }

  /** Takes out the items that pass a test, in no fixed order. */
  extract(test: (item: A) => boolean): Array<A> {
    const [times, items] = [this.times.splice(0), this.items.splice(0)]
    const taken: Array<A> = []
    items.forEach((item, at) => test(item) ? taken.push(item) : this.push(times[at], item))
    return taken
  }

  private rise(from: number, time: number, item: A): void {
    const { items, times } = this
    let at = from
    while (at > 0 && times[at - 1 >> 1] > time) {
      const parent = at - 1 >> 1
      times[at] = times[parent]
      items[at] = items[parent]
      at = parent
    }
    times[at] = time
    items[at] = item
  }
}
