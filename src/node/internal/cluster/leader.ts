/**
 * What the job's singleton does: it runs the program on the runners that are there, and again whenever they change.
 *
 * Two runners can believe that they lead. Each attempt takes over the checkpoints' lease, so only the latest can store a
 * checkpoint or commit to a sink; and it has a session of its own, so no worker of another can connect to it.
 */
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import type { SqlClient } from "effect/sql/SqlClient"
import * as Checkpoint from "../../../Checkpoint.ts"
import { CheckpointError, PeerError } from "../../../DataflowError.ts"
import { CurrentCheckpointing } from "../../../internal/driver/index.ts"
import { messageOf } from "../../../internal/driver/thread/index.ts"
import { ConnectorError } from "../../../internal/io/connector/index.ts"
import { sqlStore } from "../../../internal/io/sql/index.ts"
import * as Worker from "../../../Worker.ts"
import { join } from "../network/index.ts"
import type { Attempt } from "./board.ts"
import { discover, patiently, POLL_MILLIS, type Runner } from "./runner.ts"

export interface Leadership<E, R> {
  readonly runner: Runner
  readonly program: Effect.Effect<unknown, E, R>
  readonly checkpoints: Checkpoint.Options | undefined
  readonly maxRestarts: number
  /** The addresses of the healthy runners, sorted, or `undefined` while they cannot be had. */
  readonly members: Effect.Effect<ReadonlyArray<string> | undefined>
  /** Hears how an attempt ended the job, just before the board does. */
  onEnd(attempt: Attempt, exit: Exit.Exit<unknown, E | PeerError>): void
}

const FIRST_PAUSE_MILLIS = 500
const MAX_PAUSE_MILLIS = 10_000

/** Whether another attempt could fare better. */
const isTransient = (error: unknown): boolean =>
  error instanceof PeerError ||
  (error instanceof CheckpointError && (error.kind === "Fenced" || error.kind === "Storage")) ||
  (error instanceof ConnectorError && (error.kind === "Fenced" || error.kind === "Unreachable"))

/** Refuses a sink that a frozen leader could still write to when it wakes. */
const onlyFenced = Effect.updateService(
  CurrentCheckpointing,
  (settings) => settings && { ...settings, sinksMustFence: true }
)

const execute = <E, R>(
  { checkpoints, program, runner }: Leadership<E, R>,
  attempt: Attempt,
  onStored: Effect.Effect<void>
): Effect.Effect<unknown, E | PeerError, R | SqlClient> => {
  const workers = Worker.layerTransport(Effect.gen(function*() {
    const settings = yield* runner.settings(attempt)
    return yield* join(settings, yield* Deferred.make<never, PeerError>(), discover(runner, attempt, settings))
  }))
  const store = sqlStore(runner.job, { takeOver: true })
  const acquire = Effect.map(store.acquire, (lease): Checkpoint.Lease => ({
    ...lease,
    write: (id, bytes) => Effect.andThen(lease.write(id, bytes), onStored)
  }))
  const layers = Layer.merge(workers, Checkpoint.layer({ ...store, acquire }, checkpoints))
  return runner.busy.withPermit(Effect.provide(onlyFenced(program), layers))
}

/** Waits until the attempt is out of date, and says why. */
const outdated = Effect.fnUntraced(function*<E, R>(
  { members, runner }: Leadership<E, R>,
  { runners, session }: Attempt
): Effect.fn.Return<string> {
  while (true) {
    yield* Effect.sleep(POLL_MILLIS)
    const now = (yield* members) ?? runners
    const joined = now.find((address) => !runners.includes(address))
    if (joined !== undefined) return `${joined} has joined`
    const lost = runners.find((address) => !now.includes(address))
    if (lost !== undefined) return `${lost} has left`
    const latest = yield* Effect.orElseSucceed(runner.board.read(), () => ({ session }))
    if (latest?.session !== session) return "another runner has begun an attempt"
  }
})

const propose = Effect.fnUntraced(function*<E, R>(
  { members, runner }: Leadership<E, R>
): Effect.fn.Return<Attempt, ConnectorError> {
  while (true) {
    const present = yield* members
    // A runner that the cluster has given up on is about to hear that it leads no more.
    if (present?.includes(runner.address)) {
      const runners = [runner.address, ...present.filter((address) => address !== runner.address)]
      const attempt = yield* patiently(runner, runner.board.propose(runners, runner.bygone))
      if (attempt !== undefined) return attempt
    }
    yield* Effect.sleep(POLL_MILLIS)
  }
})

export const lead = Effect.fnUntraced(function*<E, R>(
  leadership: Leadership<E, R>
): Effect.fn.Return<void, ConnectorError, R | SqlClient> {
  const { maxRestarts, runner } = leadership
  let failures = 0
  const progressed = Effect.sync(() => void (failures = 0))
  while (true) {
    const attempt = yield* propose(leadership)
    yield* Effect.logInfo(`${runner.job} starts on ${attempt.runners.join(", ")}`)
    const outcome = yield* Effect.raceFirst(
      Effect.exit(execute(leadership, attempt, progressed)),
      outdated(leadership, attempt)
    )
    if (typeof outcome === "string") {
      yield* Effect.logInfo(`${runner.job} will restart, as ${outcome}`)
      continue
    }
    const error = Exit.isFailure(outcome) ? Cause.squash(outcome.cause) : undefined
    if (isTransient(error) && failures++ < maxRestarts) {
      yield* Effect.logWarning(`${runner.job} will restart, having failed: ${messageOf(error)}`)
      yield* Effect.sleep(Math.min(FIRST_PAUSE_MILLIS * 2 ** (failures - 1), MAX_PAUSE_MILLIS))
      continue
    }
    leadership.onEnd(attempt, outcome)
    if (yield* patiently(runner, runner.board.end(attempt, Exit.isFailure(outcome) ? messageOf(error) : null))) return
  }
})
