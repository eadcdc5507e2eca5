/** One run's checkpoints at a location: the one that it resumes from, and those that it adds. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { CheckpointError } from "../../DataflowError.ts"
import * as Wire from "../../Wire.ts"
import {
  type Appended,
  type History,
  type Labelled,
  type Log,
  type Manifest,
  type ManifestEntries,
  openHistory,
  type Store
} from "../state/index.ts"
import { codecOf, storedShapeOf } from "../value/index.ts"

export type { Manifest, ManifestEntries } from "../state/index.ts"

export interface Journal extends Omit<History, "append"> {
  readonly location: string
  /** Of the lease on the location. */
  readonly epoch: number
  readonly log: Log | undefined
  /** Stores a manifest atomically. */
  store(entries: ReadonlyArray<Partial<ManifestEntries>>, finished: boolean): Effect.Effect<Appended, CheckpointError>
}

/** Holds the store's location until the scope closes. */
export const openJournal = (store: Store, keep: number): Effect.Effect<Journal, CheckpointError, Scope.Scope> =>
  Effect.gen(function*() {
    const { location } = store
    const lease = yield* store.acquire
    const { append, ...history } = yield* openHistory(lease, location, keep)
    return {
      ...history,
      location,
      epoch: lease.epoch,
      log: lease.log,
      store: (entries, finished) =>
        append({
          jobs: entries.flatMap(({ jobs = [] }) => jobs),
          sinks: entries.flatMap(({ sinks = [] }) => sinks),
          states: entries.flatMap(({ states = [] }) => states)
        }, finished)
    }
  })

export const messageOf = (cause: unknown): string => cause instanceof Error ? cause.message : String(cause)

/** Runs a step that throws when `subject` is at fault. */
export const attempt = <A>(
  location: string,
  kind: CheckpointError["kind"],
  subject: string,
  step: () => A
): Effect.Effect<A, CheckpointError> =>
  Effect.try({
    try: step,
    catch: (cause) => new CheckpointError({ location, kind, reason: `${subject}: ${messageOf(cause)}`, cause })
  })

/** Fails with a `Mismatch` if there is a checkpoint to resume from, and `differenceFrom` it gives or throws one. */
export const compare = (
  journal: Journal | undefined,
  differenceFrom: (latest: Manifest) => string | undefined
): Effect.Effect<void, CheckpointError> => {
  if (journal?.latest === undefined) return Effect.void
  const { latest, location } = journal
  return attempt(location, "Mismatch", `checkpoint ${latest.id} is not of this run`, () => {
    const difference = differenceFrom(latest)
    if (difference !== undefined) throw new Error(difference)
  })
}

/** Throws `ValueError`. */
export const labelled = (name: string, schema: Schema.Top | undefined, value: unknown): Labelled => {
  const writer = new Wire.Writer()
  codecOf(schema).write(writer, value)
  return { name, shape: storedShapeOf(schema), bytes: writer.written() }
}
