/**
 * The log between a program and its inputs.
 *
 * Nothing reaches an input before it is durable, so no reader can see what a crash would take back. What does reach them
 * is read from the logged bytes, in a run as in a replay, so the two cannot differ. A checkpoint is cut between entries,
 * with the inputs' queues empty: it holds all of every entry before its position, and nothing of those after.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import { CheckpointError } from "../../../DataflowError.ts"
import { hasPassed } from "../../../Frontier.ts"
import * as Wire from "../../../Wire.ts"
import { formatTime } from "../../engine/progress/index.ts"
import type { Checkpointing } from "../checkpointing.ts"
import { Ids } from "../ids.ts"
import { type Journal, type ManifestEntries, messageOf } from "../journal.ts"
import type { Run, Steps } from "../participant.ts"
import type { Target } from "../targets.ts"
import { timeIn, type WriteSettings } from "../writes.ts"
import { Commits } from "./commits.ts"
import { Decoder, Encoder, type Operation } from "./operations.ts"
import type { Parts } from "./parts.ts"
import { type Mark, SavedIds, savedMark } from "./saved.ts"

/** How many operations are handed to the inputs between two waits for room. */
const operationsAtOnce = 256

type Write = Exclude<Operation, { readonly _tag: "Advance" }>

/** An input that is new starts where the others are, or else where those that are gone were, so no time comes twice. */
const alignNewInputs = (targets: ReadonlyArray<Target>, decoder: Decoder): void => {
  const timeOf = ({ inlet }: Target): number => inlet.times[0] as number
  const open = targets.filter(({ counted, inlet }) => counted && inlet.times.length > 0)
  const known = open.filter((target) => decoder.knows(target))
  const latest = known.length > 0 ? Math.max(...known.map(timeOf)) : decoder.latestOfGone
  for (const target of open) if (!known.includes(target) && latest > timeOf(target)) target.inlet.advance([latest])
}

export class InputLog implements Steps {
  readonly commits: Commits
  private readonly run: Run & { readonly journal: Journal }
  private readonly checkpointing: Checkpointing
  private readonly targets: ReadonlyArray<Target>
  private readonly parts: Parts
  private readonly encoder: Encoder
  private readonly decoder: Decoder
  private readonly ids: Ids
  private readonly savedIds: SavedIds
  private readonly unpaused: Latch.Latch = Latch.makeUnsafe(true)
  /** Closed from when a group is taken until the inputs have all of it. */
  private readonly idle: Latch.Latch = Latch.makeUnsafe(true)
  private mark: Mark
  private bytesSinceMark: number = 0
  private skipped: number = 0

  constructor(
    run: InputLog["run"],
    checkpointing: Checkpointing,
    targets: InputLog["targets"],
    parts: Parts,
    mark: Mark
  ) {
    this.run = run
    this.checkpointing = checkpointing
    this.targets = targets
    this.parts = parts
    this.mark = mark
    this.encoder = new Encoder(targets)
    this.decoder = new Decoder(targets)
    this.ids = new Ids(run.settings.rememberIds)
    this.savedIds = new SavedIds(this.ids, run.journal)
    this.commits = new Commits(targets, this.encoder, this.ids)
  }

  get hasSkipped(): boolean {
    return this.skipped > 0
  }

  /** Takes up the checkpoint's ids and frontiers. No operator has run yet. */
  readonly restore: Effect.Effect<void, unknown> = Effect.gen({ self: this }, function*() {
    yield* this.savedIds.restore()
    yield* this.feed(this.mark.inputs, undefined)
    // Nothing would ever take a write to an input that is new since the run finished.
    if (this.run.journal.latest?.finished) { for (const { inlet } of this.targets) inlet.advance([]) }
    this.commits.begin()
    this.run.execution.onOutcome((outcome) => this.commits.end(outcome))
  })

  readonly replay: Effect.Effect<boolean, unknown> = Effect.gen({ self: this }, function*() {
    const { execution, journal, settings } = this.run
    yield* this.parts.replay(({ body }) => {
      this.bytesSinceMark += body.length
      return this.feed(body, settings.skip)
    })
    alignNewInputs(this.targets, this.decoder)
    this.commits.begin()
    const replayed = this.bytesSinceMark > 0
    if (replayed) {
      yield* Effect.logInfo(`${execution.name} replays its log in ${journal.location}, ${this.bytesSinceMark} bytes`)
    }
    if (this.skipped > 0) {
      yield* Effect.logWarning(`${execution.name} leaves out ${this.skipped} of the logged writes, as \`skip\` says`)
    }
    this.limitReplay()
    return replayed
  })

  readonly work: Effect.Effect<void, unknown> = Effect.suspend(() => {
    const { commits, unpaused } = this
    // Writers that were woken together come back within one turn of the event loop.
    const gathered = Effect.andThen(commits.waiting.await, Effect.yieldNow)
    const next = Effect.flatMap(gathered, () => unpaused.isOpen() ? this.flush() : unpaused.await)
    return Effect.raceFirst(Effect.forever(next, { disableYield: true }), Deferred.await(this.run.execution.drained))
  })

  readonly pause: Steps["pause"] = Effect.gen({ self: this }, function*() {
    // Nothing is logged after the checkpoint that a run stops at, so the next has nothing to replay.
    const resume = Effect.suspend(() => this.run.requests.last === undefined ? this.unpaused.open : Effect.void)
    yield* Effect.acquireRelease(this.unpaused.close, () => resume)
    yield* this.idle.await
    for (const { inlet } of this.targets) yield* inlet.emptied
  })

  cut(): Effect.Effect<void> {
    return Effect.sync(() => {
      const [position, inputs] = [this.parts.cut(), new Wire.Writer()]
      this.encoder.inputs(inputs)
      const kept = [...this.mark.kept, position.part].slice(-this.checkpointing.keep)
      this.mark = { position, kept, inputs: inputs.written() }
      this.bytesSinceMark = 0
      this.savedIds.cut()
    })
  }

  readonly prepare: Effect.Effect<Partial<ManifestEntries>, unknown> = Effect.suspend(() =>
    Effect.map(this.savedIds.save(), (ids) => ({ states: [savedMark(this.mark), ids] }))
  )

  /** Falling back on an older checkpoint, or on the beginning, takes the log since then. */
  readonly commit: Effect.Effect<void, unknown> = Effect.suspend(() =>
    this.run.journal.reachesBeginning() ? Effect.void : this.parts.trim(this.mark.kept[0])
  )

  private flush(): Effect.Effect<void, unknown> {
    const { done, operations } = this.commits.take()
    let body = operations.written()
    if (this.parts.isAtStartOfPart) {
      const writer = new Wire.Writer()
      this.encoder.inputs(writer)
      writer.bytes(body)
      body = writer.written()
    }
    this.idle.closeUnsafe()
    return Effect.map(Effect.flatMap(this.parts.append(body), () => this.feed(body, undefined)), () => {
      this.bytesSinceMark += body.length
      this.limitReplay()
      this.idle.openUnsafe()
      Deferred.doneUnsafe(done, Exit.void)
    })
  }

  private limitReplay(): void {
    if (this.bytesSinceMark < this.checkpointing.logBytes) return
    // If that checkpoint is skipped, the next is asked for after as much again.
    this.bytesSinceMark = 0
    this.run.requests.soon()
  }

  private feed(bytes: Uint8Array, skip: WriteSettings["skip"]): Effect.Effect<void, unknown> {
    const reader = new Wire.Reader(bytes)
    const more: Effect.Effect<void, unknown> = Effect.suspend(() => {
      for (let left = operationsAtOnce; left > 0 && reader.remaining > 0; left--) {
        let operation: Operation | undefined
        try {
          operation = this.decoder.read(reader)
        } catch (cause) {
          return this.mismatch(messageOf(cause))
        }
        const refusal = operation && this.apply(operation, skip)
        if (refusal !== undefined) return refusal
      }
      const room = Effect.forEach(this.targets, ({ inlet }) => inlet.room(), { discard: true })
      return reader.remaining > 0 ? Effect.andThen(room, more) : room
    })
    return more
  }

  private apply(operation: Operation, skip: WriteSettings["skip"]): Effect.Effect<never, unknown> | undefined {
    if (operation._tag === "Advance") {
      const { target: { inlet, timestamp }, times } = operation
      // The program may have been given a later `start`.
      if (!times.some((time) => hasPassed(timestamp, inlet.times, time))) inlet.advance(times)
      return undefined
    }
    if (skip !== undefined && this.skips(operation, skip)) return undefined
    const { _tag, id, inputs } = operation
    for (const { records, target } of inputs) {
      const { inlet, name, timestamp } = target
      const time = _tag === "Send" ? operation.time : timeIn(target, inlet.times, operation.time as number)
      if (hasPassed(timestamp, inlet.times, time)) {
        return this.mismatch(`it has records at time ${formatTime(time)}, and the input "${name}" starts after that`)
      }
      inlet.put(records, time)
    }
    if (id !== undefined) this.ids.add(id, operation.time as number)
    return undefined
  }

  private skips({ id, inputs, time }: Write, skip: NonNullable<WriteSettings["skip"]>): boolean {
    const records = Object.fromEntries(inputs.map(({ records, target }) => [target.name, records]))
    if (!skip({ id, time, records })) return false
    this.skipped++
    return true
  }

  private mismatch(difference: string): Effect.Effect<never, CheckpointError> {
    const reason = `the log is not of this program: ${difference}`
    return Effect.fail(new CheckpointError({ location: this.run.journal.location, kind: "Mismatch", reason }))
  }
}
