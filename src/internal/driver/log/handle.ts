/** An input's handle under checkpoints. */
import * as Effect from "effect/Effect"
import type { InputHandle, SendOptions } from "../inlet.ts"
import { rejected, type Target } from "../targets.ts"
import type { Commits } from "./commits.ts"

export class LoggedInput implements InputHandle<unknown, unknown, never, unknown> {
  private readonly commits: Commits
  private readonly target: Target

  constructor(commits: Commits, target: Target) {
    this.commits = commits
    this.target = target
  }

  /** One commit for all of them, unless some are not inputs of the first one's log. */
  static commit(inputs: ReadonlyArray<unknown>): Effect.Effect<number, unknown> | undefined {
    const [first] = inputs
    if (!(first instanceof LoggedInput)) return undefined
    const { commits } = first
    const own = inputs.filter((input) => input instanceof LoggedInput).filter((input) => input.commits === commits)
    return own.length === inputs.length ? commits.commit(own.map(({ target }) => target)) : undefined
  }

  readonly frontier: Effect.Effect<ReadonlyArray<unknown>> = Effect.sync(() => this.commits.frontier(this.target))

  /** If the log fails, the run does, and says so. */
  readonly close: Effect.Effect<void> = Effect.suspend(() => Effect.asVoid(Effect.exit(this.advanceTo())))

  readonly send = (record: unknown, options?: SendOptions<unknown>): Effect.Effect<void, unknown> =>
    this.sendAll([record], options)

  readonly sendAll = (records: Iterable<unknown>, options?: SendOptions<unknown>): Effect.Effect<void, unknown> =>
    Effect.suspend(() => this.commits.send(this.target, records, options?.time))

  readonly sendContainer = (container: unknown, options?: SendOptions<unknown>): Effect.Effect<void, unknown> =>
    Effect.suspend(() => {
      const { inlet: { containerType }, name } = this.target
      return containerType.read === undefined
        ? rejected(name, new Error(`its container "${containerType.name}" cannot be read, so it cannot be logged`))
        : this.sendAll(containerType.read(container).slice(), options)
    })

  readonly advanceTo = (...times: ReadonlyArray<unknown>): Effect.Effect<void, unknown> =>
    Effect.suspend(() => this.commits.advance(this.target, times))
}
