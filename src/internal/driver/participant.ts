/**
 * What takes part in a run beside its operators. The driver knows states, sources, sinks and handles only by these steps:
 *
 *     open, check, restore, replay, (pause, cut, prepare, commit) for each checkpoint and once more at the end, finish
 *
 * Every participant has taken one step before any takes the next, and the manifest is stored between `prepare` and
 * `commit`. So a crash before that leaves nothing published, and after it `restore` repeats the commit.
 */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Execution } from "./execution.ts"
import type { Journal, ManifestEntries } from "./journal.ts"
import type { Sampler } from "./observe/sampler.ts"
import type { Requests } from "./requests.ts"
import type { WriteSettings } from "./writes.ts"

export interface Run {
  readonly execution: Execution
  /** Without one, nothing is restored or stored, and the only cut is the last. */
  readonly journal: Journal | undefined
  /** Some participant does. */
  readonly needsWorkers: boolean
  readonly requests: Requests
  readonly sampler: Sampler
  readonly settings: WriteSettings
}

export interface Participant {
  /** Its commits and its finish are questions to the workers, so they must stay until those are done. */
  readonly needsWorkers?: boolean | undefined
  /** Why it cannot run under checkpoints. It is asked before their location is taken. */
  refusal?(): string | undefined
  /** Takes what it needs before any operator is built. */
  readonly open?: Effect.Effect<void, unknown, Scope.Scope> | undefined
  /** Refuses a checkpoint that is not its own. The operators are built. It changes nothing. */
  check?(run: Run): Effect.Effect<void, unknown>
  /** Takes up where the journal's latest checkpoint left off, or starts afresh. No operator has run yet. */
  restore?(run: Run): Effect.Effect<Steps, unknown, Scope.Scope>
}

/** A participant that has been restored. If a step fails, so does the run. */
export interface Steps {
  /** Works beside the dataflow, and ends by itself once that has. */
  readonly work?: Effect.Effect<void, unknown>
  /** Feeds the dataflow what came after the checkpoint, before any other is taken. It says whether there was any. */
  readonly replay?: Effect.Effect<boolean, unknown>
  /** The replay has left something out. */
  readonly hasSkipped?: boolean
  /** Stops feeding the dataflow, at a place where it can be cut, until the scope closes. A cut need not follow. */
  readonly pause?: Effect.Effect<void, unknown, Scope.Scope> | undefined
  /**
   * Marks what belongs to the checkpoint, quickly: every operator on every worker is held at rest meanwhile, or at the
   * `last` cut has finished. A cut is never taken back.
   */
  cut?(last: boolean): Effect.Effect<void, unknown>
  /** The run stops at the cut that was just made, and a later one will resume from it. */
  readonly stop?: Effect.Effect<void, unknown>
  /** Makes what was cut durable while records flow again, and gives its entries in the manifest. Workers stay for it. */
  readonly prepare?: Effect.Effect<Partial<ManifestEntries>, unknown>
  /** The manifest is stored: publishes what was prepared, and lets go of what only earlier checkpoints needed. */
  readonly commit?: Effect.Effect<void, unknown>
  /** A run without checkpoints is being interrupted, and its workers are still there: publishes what it can. */
  readonly keep?: Effect.Effect<void, unknown> | undefined
  /** After the last commit, and again whenever a run that has finished is started. */
  readonly finish?: Effect.Effect<void, unknown>
}

/** One step of each that has it, one after another. */
export const inTurn = <A, B, R>(
  all: ReadonlyArray<A>,
  step: (each: A) => Effect.Effect<B, unknown, R> | undefined
): Effect.Effect<Array<B>, unknown, R> =>
  Effect.suspend(() => Effect.all(all.map(step).filter((effect) => effect !== undefined)))
