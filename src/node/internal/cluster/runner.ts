/** What every runner does for a job: it watches the board, and lends its workers to each attempt that names it. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberHandle from "effect/FiberHandle"
import { constVoid } from "effect/Function"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type * as Semaphore from "effect/Semaphore"
import { PeerError } from "../../../DataflowError.ts"
import type { ConnectorError } from "../../../internal/io/connector/index.ts"
import { blame, type Discover, follow, type Settings } from "../network/index.ts"
import type { Attempt, Board } from "./board.ts"

export interface Runner {
  readonly job: string
  readonly address: string
  readonly board: Board
  /** An ending that was on the board before this runner started, and so is of an earlier run. */
  readonly bygone: string | undefined
  /** How long PostgreSQL may be away. */
  readonly patienceMillis: number
  /** Held while it leads or follows an attempt, as both need the same port. */
  readonly busy: Semaphore.Semaphore
  settings(attempt: Attempt): Effect.Effect<Settings, PeerError>
}

export const POLL_MILLIS = 200

/** Repeats a request while PostgreSQL is away. */
export const patiently = <A>(
  runner: Runner,
  request: Effect.Effect<A, ConnectorError>
): Effect.Effect<A, ConnectorError> =>
  Effect.retry(request, {
    while: ({ kind }) => kind === "Unreachable",
    schedule: Schedule.upTo(Schedule.spaced(POLL_MILLIS), { duration: runner.patienceMillis })
  })

/** Posts this runner's port, and waits for those of the others. */
export const discover = ({ board }: Runner, attempt: Attempt, settings: Settings): Discover => (port) => {
  let missing = settings.process
  const gather = Effect.gen(function*() {
    yield* board.answer(attempt, settings.process, port)
    while (true) {
      const latest = yield* board.read()
      if (latest?.session !== attempt.session) return yield* blame(settings, 0, "has given up this attempt")
      const ports = attempt.runners.map((_, index) => latest.ports[index] ?? 0)
      if ((missing = ports.indexOf(0)) < 0) return ports
      yield* Effect.sleep(POLL_MILLIS / 2)
    }
  })
  return gather.pipe(
    Effect.catchTag(
      "ConnectorError",
      (cause) =>
        Effect.fail(new PeerError({ worker: settings.process * settings.threads, reason: cause.message, cause }))
    ),
    Effect.timeoutOrElse({
      duration: settings.startMillis,
      orElse: () => Effect.fail(blame(settings, missing, `did not take up the job within ${settings.startMillis} ms`))
    })
  )
}

/** What comes of a failure here is for the leader to decide, which sees it too. */
const takePart = (runner: Runner, attempt: Attempt): Effect.Effect<void> =>
  Effect.gen(function*() {
    const settings = yield* runner.settings(attempt)
    yield* follow(settings, yield* Deferred.make<never, PeerError>(), discover(runner, attempt, settings), constVoid)
  }).pipe(
    runner.busy.withPermit,
    Effect.catch((error) => Effect.logWarning(`${runner.job} has stopped on this runner: ${error.message}`))
  )

/** Follows attempts until one ends the job, and gives that one. */
export const serve = Effect.fnUntraced(
  function*(runner: Runner): Effect.fn.Return<Attempt, ConnectorError, Scope.Scope> {
    const part = yield* FiberHandle.make()
    let session = runner.bygone
    while (true) {
      const attempt = yield* patiently(runner, runner.board.read())
      if (attempt?.ended && attempt.session !== runner.bygone) return attempt
      if (attempt !== undefined && attempt.session !== session) {
        session = attempt.session
        yield* FiberHandle.clear(part)
        if (attempt.runners.indexOf(runner.address) > 0) yield* FiberHandle.run(part, takePart(runner, attempt))
      }
      yield* Effect.sleep(POLL_MILLIS)
    }
  }
)
