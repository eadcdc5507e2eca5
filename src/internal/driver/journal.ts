/** One run's checkpoints at a location: the one that it resumes from, and those that it adds. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { CheckpointError } from "../../DataflowError.ts"
import * as Wire from "../../Wire.ts"
import type { Labelled, SavedState } from "../state/format.ts"
import { appender, find } from "../state/history.ts"
import type { Store } from "../state/store.ts"
import { codecOf } from "../value/codec.ts"
import { describeShape, shapeOf } from "../value/shape.ts"

/** A sink's prepared state, under the name of the node that feeds it. */
export interface SavedSink extends Labelled {
  readonly node: string
}

/** What the participants put in a manifest. */
export interface Entries {
  /** The jobs that described the dataflow, with their arguments. */
  readonly jobs: ReadonlyArray<Labelled>
  readonly sinks: ReadonlyArray<SavedSink>
  readonly states: ReadonlyArray<SavedState>
}

export interface Manifest extends Entries {
  readonly id: number
  /** The run ended well. */
  readonly finished: boolean
}

export interface Journal {
  readonly location: string
  /** Of the lease on the location. */
  readonly epoch: number
  /** The newest checkpoint that is whole, unless the run starts from the beginning. */
  readonly latest: Manifest | undefined
  /** The numbers of the newer ones, newest first. A sink may have committed them. */
  readonly damaged: ReadonlyArray<number>
  /** Stores a manifest atomically, and gives its number. */
  store(entries: ReadonlyArray<Partial<Entries>>, finished: boolean): Effect.Effect<number, CheckpointError>
}

/** Holds the store's location until the scope closes. */
export const openJournal = (store: Store, keep: number): Effect.Effect<Journal, CheckpointError, Scope.Scope> =>
  Effect.gen(function*() {
    const { location } = store
    const lease = yield* store.acquire
    const found = yield* find(lease, location)
    const { damaged, latest } = found
    const append = appender(lease, location, found, keep)
    return {
      location,
      epoch: lease.epoch,
      damaged,
      latest: latest && {
        ...latest,
        jobs: latest.job === undefined ? [] : [latest.job],
        sinks: latest.sink === undefined ? [] : [{ ...latest.sink, node: "output" }]
      },
      store: (entries, finished) =>
        append({
          finished,
          job: entries.flatMap(({ jobs = [] }) => jobs)[0],
          sink: entries.flatMap(({ sinks = [] }) => sinks)[0],
          states: entries.flatMap(({ states = [] }) => states)
        })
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

export const label = (name: string, schema: Schema.Top | undefined): Omit<Labelled, "bytes"> => ({
  name,
  shape: describeShape(shapeOf(schema))
})

/** Throws `ValueError`. */
export const labelled = (name: string, schema: Schema.Top | undefined, value: unknown): Labelled => {
  const writer = new Wire.Writer()
  codecOf(schema).write(writer, value)
  return { ...label(name, schema), bytes: writer.written() }
}
