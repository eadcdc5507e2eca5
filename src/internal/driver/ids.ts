/** The ids of the latest writes, each with its write's time. */
import { Fifo } from "../engine/runtime/index.ts"

export const longestId = 256

export class Ids {
  /** How many have been added, forgotten ones included. */
  added: number = 0
  private readonly most: number
  /** How many had been added before each. */
  private readonly positions: Map<string, number> = new Map()
  private readonly ids: Fifo<string> = new Fifo()
  private readonly times: Fifo<number> = new Fifo()

  constructor(most: number) {
    this.most = most
  }

  /** How many have been forgotten. */
  get first(): number {
    return this.added - this.ids.size
  }

  timeOf(id: string): number | undefined {
    const position = this.positions.get(id)
    return position === undefined ? undefined : this.times.at(position - this.first)
  }

  add(id: string, time: number): void {
    const { ids, positions, times } = this
    if (ids.size === this.most) {
      // A run that remembered fewer may have taken the same id twice.
      if (positions.get(ids.at(0)) === this.first) positions.delete(ids.at(0))
      ids.shift()
      times.shift()
    }
    positions.set(id, this.added++)
    ids.push(id)
    times.push(time)
  }

  /** Those that are still remembered, from this position on. */
  forEachFrom(position: number, f: (id: string, time: number) => void): void {
    const { ids, times } = this
    for (let at = Math.max(0, position - this.first); at < ids.size; at++) f(ids.at(at), times.at(at))
  }
}
