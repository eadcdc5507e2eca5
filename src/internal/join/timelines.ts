import type * as Schema from "effect/Schema"
import * as Key from "../../Key.ts"

interface Item {
  readonly key: unknown
  readonly time: number
}

const none: ReadonlyArray<never> = []

/** Each key's items, earliest first. A key is forgotten with its last item. */
export class Timelines<A extends Item> {
  private readonly keys: Key.Index<unknown>
  private readonly lines: Array<Array<A> | undefined> = []

  constructor(keySchema: Schema.Schema<unknown>) {
    this.keys = Key.index(keySchema)
  }

  of(key: unknown): ReadonlyArray<A> {
    const id = this.keys.find(key)
    return id < 0 ? none : this.lines[id]!
  }

  insert(item: A): void {
    const id = this.keys.intern(item.key)
    const line = this.lines[id]
    if (line === undefined) this.lines[id] = [item]
    else if (line[line.length - 1].time <= item.time) line.push(item)
    else line.splice(firstWithin(line, item.time, 0), 0, item)
  }

  /** Removes the items of a key up to a time. */
  sweep(key: unknown, until: number): void {
    const id = this.keys.find(key)
    if (id < 0) return
    const line = this.lines[id]!
    let count = 0
    while (count < line.length && line[count].time <= until) count++
    if (count === line.length) this.lines[this.keys.remove(key)] = undefined
    else if (count > 0) line.splice(0, count)
  }

  clear(): void {
    this.keys.clear()
    this.lines.length = 0
  }
}

/** The position of the first item that is no more than `reach` before a time. */
export const firstWithin = (line: ReadonlyArray<Item>, time: number, reach: number): number => {
  let low = 0
  for (let high = line.length; low < high;) {
    const middle = low + high >>> 1
    if (time - line[middle].time > reach) low = middle + 1
    else high = middle
  }
  return low
}
