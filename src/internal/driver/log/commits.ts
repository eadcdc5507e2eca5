/**
 * The program's side of a log: it checks each call, and gathers commits into the group that the next sync will cover.
 *
 * A group holds whole commits only. What is sent to an input waits outside it until that input advances, so a crash never
 * keeps half of a commit. Writes leave their time open until something else is done or the group is taken, so all the
 * writers that wait share one time as well as one sync.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import { antichain } from "../../../Frontier.ts"
import * as Wire from "../../../Wire.ts"
import type { Ids } from "../ids.ts"
import { rejected, type Target } from "../targets.ts"
import { type Changes, refusalOfWrite, timeOfWrite, type Writer, type Written } from "../writes.ts"
import { type Encoder, mostBytes, tooLarge } from "./operations.ts"

export interface Group {
  readonly operations: Wire.Writer
  /** The time of each write with an id. */
  readonly ids: Map<string, number>
  /** Set once it is durable and has been handed to the inputs. */
  readonly done: Deferred.Deferred<void, unknown>
}

const emptyGroup = (): Group => ({ operations: new Wire.Writer(), ids: new Map(), done: Deferred.makeUnsafe() })

/** A group of this size takes no more, so writers that give up waiting cannot fill the memory behind a slow disk. */
const fullGroup = 2 ** 24

export class Commits implements Writer {
  /** Open while there is a group to take. */
  readonly waiting: Latch.Latch = Latch.makeUnsafe()
  private readonly targets: ReadonlyArray<Target>
  private readonly encoder: Encoder
  private readonly ids: Ids
  /** By input: its frontier once every group has been carried out, and the sends that wait for it to advance. */
  private readonly times: Array<ReadonlyArray<unknown>>
  private readonly staged: Array<Wire.Writer | undefined>
  private stagedBytes: number = 0
  private open: Group = emptyGroup()
  private taken: Group | undefined = undefined
  /** The time of the open group's last writes, if the inputs have yet to advance past it. */
  private unfinished: number | undefined = undefined
  private outcome: Exit.Exit<void, unknown> | undefined = undefined

  constructor(targets: ReadonlyArray<Target>, encoder: Encoder, ids: Ids) {
    this.targets = targets
    this.encoder = encoder
    this.ids = ids
    this.times = targets.map(({ inlet }) => inlet.times)
    this.staged = targets.map(() => undefined)
  }

  /** Goes on from where the replay has left the inputs. */
  begin(): void {
    for (const { index, inlet } of this.targets) this.times[index] = inlet.times
  }

  /** Fails all who wait if the run has failed, and all who come later. */
  end(outcome: Exit.Exit<void, unknown>): void {
    this.outcome ??= outcome
    for (const group of [this.taken, this.open]) if (group !== undefined) Deferred.doneUnsafe(group.done, outcome)
  }

  /** The last group that was taken must be done. */
  take(): Group {
    this.finishWrites()
    this.taken = this.open
    this.open = emptyGroup()
    this.waiting.closeUnsafe()
    return this.taken
  }

  frontier({ index }: Target): ReadonlyArray<unknown> {
    this.finishWrites()
    return this.times[index]
  }

  write(changes: Changes, id: string | undefined): Effect.Effect<Written, unknown> {
    const { encoder, open, targets } = this
    const held = this.holdUp(() => this.write(changes, id)) ?? (id === undefined ? undefined : this.repeat(id))
    if (held !== undefined) return held
    const time = timeOfWrite(targets, changes, this.timesOf)
    const refusal = refusalOfWrite(changes, time, this.timesOf)
    if (refusal !== undefined) return refusal
    const writer = encoder.write(id, time, changes.length)
    for (const [target, records] of changes) {
      try {
        encoder.add(writer, target, records)
      } catch (cause) {
        return rejected(target.name, cause)
      }
    }
    for (const target of targets) if (target.counted) this.unstage(target)
    open.operations.bytes(writer.written())
    if (id !== undefined) open.ids.set(id, time)
    this.unfinished = time
    return Effect.as(this.logged(), { time, repeated: false })
  }

  /** An input that goes by event time has no other commits than its sends. */
  send(target: Target, records: Iterable<unknown>, at: unknown): Effect.Effect<void, unknown> {
    const { index, inlet, name } = target
    const held = this.holdUp(() => this.send(target, records, at))
    if (held !== undefined) return held
    const times = this.frontier(target)
    const time = at === undefined ? times[0] : at
    const refusal = inlet.refusal(time, times)
    if (refusal !== undefined) return refusal
    try {
      const bytes = this.encoder.send(target, time, records)
      if (this.stagedBytes + bytes.length > mostBytes) throw tooLarge()
      this.stagedBytes += bytes.length
      ;(this.staged[index] ??= new Wire.Writer()).bytes(bytes)
    } catch (cause) {
      return rejected(name, cause)
    }
    if (!inlet.timesItself) return Effect.void
    this.unstage(target)
    return this.logged()
  }

  /** With no times it closes the input. */
  advance(target: Target, times: ReadonlyArray<unknown>): Effect.Effect<void, unknown> {
    const held = this.holdUp(() => this.advance(target, times))
    if (held !== undefined) return held
    const now = this.frontier(target)
    if (now.length === 0 && times.length === 0) return this.allLogged()
    for (const time of times) {
      const refusal = target.inlet.refusal(time, now)
      if (refusal !== undefined) return refusal
    }
    try {
      this.encoder.frontier(target.index, times)
    } catch (cause) {
      return rejected(target.name, cause)
    }
    this.move(target, antichain(target.timestamp, times))
    return this.logged()
  }

  /** Advances these inputs together, past the latest time that any is at. */
  commit(targets: ReadonlyArray<Target>): Effect.Effect<number, unknown> {
    const held = this.holdUp(() => this.commit(targets))
    if (held !== undefined) return held
    const open = targets.filter((target) => this.frontier(target).length > 0)
    if (open.length === 0) return targets[0].inlet.refusal(0, [])!
    const time = Math.max(...open.map(({ index }) => this.times[index][0] as number))
    for (const { index, inlet } of open) {
      const refusal = inlet.refusal(time + 1, this.times[index])
      if (refusal !== undefined) return refusal
    }
    for (const target of open) this.move(target, [time + 1])
    return Effect.as(this.logged(), time)
  }

  private readonly timesOf = ({ index }: Target): ReadonlyArray<unknown> => this.times[index]

  /** What a call must do instead, if the run has failed or the open group is full. */
  private holdUp<A>(retry: () => Effect.Effect<A, unknown>): Effect.Effect<A, unknown> | undefined {
    const { open, outcome } = this
    if (outcome?._tag === "Failure") return Effect.failCause(outcome.cause)
    if (outcome !== undefined || open.operations.length < fullGroup) return undefined
    return Effect.flatMap(Deferred.await(open.done), retry)
  }

  /** A repeat of a write that is still on its way is acknowledged no sooner than that one. */
  private repeat(id: string): Effect.Effect<Written, unknown> | undefined {
    const group = this.open.ids.has(id) ? this.open : this.taken?.ids.has(id) ? this.taken : undefined
    const time = group === undefined ? this.ids.timeOf(id) : group.ids.get(id)
    if (time === undefined) return undefined
    return Effect.as(group === undefined ? Effect.void : Deferred.await(group.done), { time, repeated: true })
  }

  private logged(): Effect.Effect<void, unknown> {
    const { done } = this.open
    this.waiting.openUnsafe()
    return Deferred.await(done)
  }

  private allLogged(): Effect.Effect<void, unknown> {
    const last = this.open.operations.length > 0 ? this.open : this.taken
    return last === undefined ? Effect.void : Deferred.await(last.done)
  }

  private finishWrites(): void {
    const time = this.unfinished
    if (time === undefined) return
    this.unfinished = undefined
    for (const target of this.targets) {
      if (target.counted && this.times[target.index].length > 0) this.move(target, [time + 1])
    }
  }

  private move(target: Target, times: ReadonlyArray<unknown>): void {
    this.unstage(target)
    this.encoder.advance(this.open.operations, target, times)
    this.times[target.index] = times
  }

  private unstage({ index }: Target): void {
    const staged = this.staged[index]
    if (staged === undefined) return
    this.staged[index] = undefined
    this.stagedBytes -= staged.length
    this.open.operations.bytes(staged.written())
  }
}
