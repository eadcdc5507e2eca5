import { clock } from "./pacing.ts"

/** Times spells that may overlap. The clock is read only as one starts or stops. */
export class Stopwatch {
  /** How many spells at once count as all of the time. Fewer count as their share of it, and more as no more. */
  capacity: number = 1
  running: number = 0
  /** Pieces of work that the spells have finished, which tells one that is slow from one that hangs. */
  done: number = 0
  private total: number = 0
  private since: number = 0

  get millis(): number {
    this.change(0)
    return this.total
  }

  start(): void {
    this.change(1)
  }

  stop(): void {
    this.change(-1)
  }

  private change(by: number): void {
    const now = clock.now()
    this.total += (now - this.since) * Math.min(1, this.running / this.capacity)
    this.since = now
    this.running += by
  }
}
