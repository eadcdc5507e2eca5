/**
 * Stops a source while anything after it, on any worker, is jammed: paused for the outside world with a full queue.
 *
 * Credit stops only the sources whose records lead to the jam. Those then hold frontiers back, and operators that wait
 * for them would keep, without end, what the other sources and workers go on sending. So a source charges what it sends
 * to every worker, and stops when too much is outstanding with one. A worker lets a charge go at once unless it has a
 * jam. Nothing waits here but for the outside world, so this cannot deadlock.
 */
import { exchangeWindow, weightOf } from "./channel.ts"
import type { InputPort } from "./input.ts"
import type { Slot } from "./slot.ts"

const isJammed = ({ channel, paused }: InputPort): boolean => paused && channel.isNearlyFull

export class Brake {
  private readonly source: Slot
  private readonly limit: number
  /** This worker's inputs that the source's records can reach. */
  private readonly reached: ReadonlyArray<InputPort>
  /** What has been sent since the last charge. */
  private uncharged: number = 0
  /** By worker: what is outstanding there, and what it has outstanding here. */
  private readonly charged: Float64Array
  private readonly kept: Float64Array
  /** Why charges are being kept, and how many batches it had taken when that began. */
  private jam: { readonly input: InputPort; readonly taken: number } | undefined = undefined

  constructor(source: Slot, reached: ReadonlyArray<InputPort>) {
    this.source = source
    this.reached = reached
    this.limit = exchangeWindow * weightOf(source.host.batchSize)
    this.charged = new Float64Array(source.host.peers)
    this.kept = new Float64Array(source.host.peers)
  }

  /** Charges go in lumps, and not to a worker that is still loading, which nothing should wait for. */
  sent(count: number): void {
    if ((this.uncharged += weightOf(count)) < this.limit / 4) return
    const { source: { host }, uncharged } = this
    this.uncharged = 0
    for (let worker = 0; worker < host.peers; worker++) {
      if (worker !== host.worker && host.received[worker] === 0) continue
      this.adjust(worker, uncharged)
      this.tell(worker, uncharged)
    }
  }

  /** A negative amount lets go of this worker's own charges. */
  receive(sender: number, amount: number): void {
    if (amount < 0) return this.adjust(sender, amount)
    const input = this.jam?.input ?? this.reached.find(isJammed)
    if (input === undefined) return this.tell(sender, -amount)
    this.jam ??= { input, taken: input.channel.taken }
    this.kept[sender] += amount
  }

  /**
   * Lets the charges go if the jam has cleared. It is enough that it moves if it has a copy on every worker, since
   * the other copies should not be left idle meanwhile.
   */
  review(): void {
    if (this.jam === undefined) return
    const { input, input: { channel }, taken } = this.jam
    if (isJammed(input) && (channel.taken === taken || channel.edge.route._tag === "Gather")) return
    this.jam = undefined
    this.kept.forEach((amount, worker) => amount > 0 && this.tell(worker, -amount))
    this.kept.fill(0)
  }

  private tell(worker: number, amount: number): void {
    const { host, index } = this.source
    if (worker === host.worker) this.receive(worker, amount)
    else host.send(worker, { _tag: "Charge", source: index, amount })
  }

  private adjust(worker: number, amount: number): void {
    const wasFull = this.charged[worker] >= this.limit
    const isFull = (this.charged[worker] += amount) >= this.limit
    if (isFull && !wasFull) this.source.press()
    if (wasFull && !isFull) this.source.relieve()
  }
}
