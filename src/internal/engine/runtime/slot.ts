/** The seams between a worker, a dataflow on it and one of its operators, which keep imports running one way. */
import type { ChangeBatch } from "../progress/index.ts"
import type { Traffic } from "./messages.ts"
import type { Pacing } from "./pacing.ts"
import type { SourceStatus } from "./statistics.ts"
import { Stopwatch } from "./stopwatch.ts"

/** A dataflow on one worker, as its operators see it. */
export interface Host {
  readonly worker: number
  readonly peers: number
  readonly batchSize: number
  readonly pacing: Pacing
  readonly changes: Pick<ChangeBatch, "update">
  /** Batches of records and of progress, by the other worker that sent them. */
  readonly received: ArrayLike<number>
  /** Whether capabilities can still be had for the asking. */
  readonly building: boolean
  /** The run stops at a checkpoint once its sources have sent what there is. */
  readonly suspendsAtEnd: boolean
  /** It has ended, so whatever a leftover handle does is ignored. */
  readonly closed: boolean
  activate(operator: number): void
  /** Asks for a step, because counts have changed or an output has records. */
  schedule(): void
  /** Flushes the output before any of these changes is told to anyone. */
  flushSoon(output: { readonly slot: Slot; flush(): void }): void
  /** A `Data` message's container is borrowed for the call. */
  send(worker: number, traffic: Traffic): void
}

/** One operator on one worker: what its ports share. */
export class Slot {
  declare readonly host: Host
  declare readonly index: number
  declare readonly name: string
  /** How many reasons it has to wait, such as readers that have no room. It does not run meanwhile. */
  blocked: number = 0
  /** It was activated while blocked. */
  deferred: boolean = false
  /** This activation has read a message, so it has done enough to be cut short. */
  hasRead: boolean = false
  hasSent: boolean = false
  /** It has asked to run again since this activation began. */
  wantsMore: boolean = false
  /** Changes whenever one of its permits may have lapsed, so that sessions know to check again. */
  permits: number = 0
  /** The time that it is working on, for errors. */
  time: unknown = undefined
  recordsIn: number = 0
  recordsOut: number = 0
  /** In its logic. */
  busyMillis: number = 0
  /** Runs while work of its own is under way on other fibers. */
  readonly effects: Stopwatch = new Stopwatch()
  /** Runs while it is blocked by backpressure. */
  readonly pressure: Stopwatch = new Stopwatch()
  /** It is what has ended the run. */
  hasFailed: boolean = false
  /** Of the operator that holds a source's time. */
  source: SourceStatus | undefined = undefined
  /** How many records it may send before it is blocked, how many of them it has, and how many allowances it has had. */
  allowance: number = Infinity
  spent: number = 0
  allowances: number = 0
  /** Of a source. */
  brake: { sent(count: number): void } | undefined = undefined
  /** Of a source in a run that suspends: it has sent what there is. */
  reachedEnd: boolean = false
  stateSize: (() => number) | undefined = undefined

  constructor(host: Host, index: number, name: string) {
    this.host = host
    this.index = index
    this.name = name
  }

  activate(): void {
    this.wantsMore = true
    this.host.activate(this.index)
  }

  shouldYield(): boolean {
    // Records are counted only as batches leave, which is too late for an allowance of less than one.
    return this.blocked > 0 || this.allowance < this.host.batchSize || this.host.pacing.turnIsOver()
  }

  countSent(count: number): void {
    this.hasSent = true
    this.brake?.sent(count)
    this.recordsOut += count
    if (this.spent < this.allowance && this.spent + count >= this.allowance) this.press()
    this.spent += count
  }

  allow(records: number): void {
    if (this.spent >= this.allowance) this.relieve()
    this.allowance = records
    this.spent = 0
    this.allowances++
    this.host.schedule()
  }

  /** Blocks it, because what comes after it has enough to do. */
  press(): void {
    this.blocked++
    this.pressure.start()
  }

  relieve(): void {
    this.pressure.stop()
    this.unblock()
  }

  unblock(): void {
    if (--this.blocked > 0 || !this.deferred) return
    this.deferred = false
    this.host.activate(this.index)
  }
}
