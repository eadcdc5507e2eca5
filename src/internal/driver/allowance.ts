/** How many records a source may send in its next round, from how long its earlier rounds took to drain. */

export interface Round {
  /** The most that one worker sent. */
  readonly records: number
  /** From the giving of the allowance until its records had drained. */
  readonly millis: number
  /** The part of that from when the source stopped, or was no longer waited for. */
  readonly drainMillis: number
}

/** A round can be this many times longer than was meant, when the records before it happened to be cheap. */
export const growth = 4

/** Rounds whose sizes differ by less than this say little about how time depends on size. */
const contrast = 1.5

export class Allowance {
  records: number = 1
  private readonly targetMillis: number
  /** What a round takes however few its records, as when a sink waits for a server on each write. */
  private latencyMillis: number = 0
  private reference: { readonly records: number; readonly drainMillis: number } | undefined = undefined

  constructor(targetMillis: number) {
    this.targetMillis = targetMillis
  }

  update({ drainMillis, millis, records }: Round): void {
    const isUsedUp = records >= this.records
    if (isUsedUp) this.estimateLatency(records, drainMillis)
    // Smaller rounds do not shorten latency. They only pay it more often.
    const goalMillis = this.targetMillis + 2 * this.latencyMillis
    // A source that had little to send, or was held for a cut, has shown nothing unless even that was too much.
    if (!isUsedUp && (records === 0 || drainMillis <= goalMillis)) return
    const fitting = records * goalMillis / Math.max(millis, Number.EPSILON)
    // Rounds of one record alone could not tell latency from work.
    const least = this.records === 1 ? 2 : 1
    this.records = Math.max(least, Math.floor(Math.min(fitting, growth * records)))
  }

  /** Where the line through this round and an earlier one of another size meets no records. */
  private estimateLatency(records: number, drainMillis: number): void {
    const before = this.reference
    if (before !== undefined) {
      if (Math.max(records, before.records) < contrast * Math.min(records, before.records)) return
      const intercept = (before.drainMillis * records - drainMillis * before.records) / (records - before.records)
      this.latencyMillis = Math.max(0, Math.min(intercept, drainMillis, before.drainMillis))
    }
    this.reference = { records, drainMillis }
  }
}
