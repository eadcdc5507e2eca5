/** The table of a user's state for each key, as `Keyed.process` and `Stream.stateMachine` keep it. */
import * as Schema from "effect/Schema"
import type * as Operator from "../../../Operator.ts"
import { describeValue } from "../../value/index.ts"

/** A state for each key, and how a run resumes with the states that an earlier version of the program stored. */
export interface StateOptions<S, Old = never> {
  /** The Schema of states, by which they are stored. */
  readonly state: Schema.Schema<S>
  /**
   * Reads states that were stored with another Schema. Safe changes, such as a new optional field, need none. For several
   * older Schemas, give a list.
   */
  readonly migrate?:
    | { readonly from: Schema.Schema<Old>; readonly to: (old: NoInfer<Old>) => NoInfer<S> }
    | ReadonlyArray<Operator.Migration<NoInfer<S>>>
    | undefined
  /** Joins two stored states whose keys are now equal. Without it, such a checkpoint is a `Mismatch`. */
  readonly merge?: ((a: NoInfer<S>, b: NoInfer<S>) => NoInfer<S>) | undefined
}

export interface KeyedStates extends StateOptions<unknown, unknown> {
  readonly keySchema: Schema.Schema<unknown>
  readonly meaning: Readonly<Record<string, string>>
}

/** How version 1 checkpoints have the states: whole, each with its key and perhaps with other fields. */
interface Former<F> {
  readonly name: string
  readonly fields: { readonly [Name in keyof F]: Schema.Schema<F[Name]> }
  restore?(key: unknown, entry: F): void
}

export const statesTable = <F extends object>(
  context: Operator.Context<unknown>,
  { keySchema: key, meaning, merge, migrate, state: value }: KeyedStates,
  former: Former<F>
): Operator.Table<unknown, unknown> => {
  type Entry = F & { readonly key: unknown; readonly state: unknown }
  const table = context.table({ name: "state", meaning, key, value, merge, migrate })
  const entryOf = (state: Schema.Top) => Schema.Struct({ key, state, ...former.fields }) as Schema.Top
  const migrations: ReadonlyArray<Operator.Migration<unknown, unknown>> = [migrate ?? []].flat()
  context.formerState<Entry>({
    name: former.name,
    schema: entryOf(value) as Schema.Schema<Entry>,
    placement: { key: "key" },
    migrate: migrations.map((migration) => ({
      from: entryOf(migration.from),
      to: (old: Entry) => ({ ...old, state: migration.to(old.state) })
    })),
    restore: (entries) => {
      for (const entry of entries) {
        const known = table.find(entry.key)
        if (known >= 0 && merge === undefined) throw equalKeys(entry.key)
        table.set(table.add(entry.key), known < 0 ? entry.state : merge!(table.get(known), entry.state))
        former.restore?.(entry.key, entry)
      }
    }
  })
  return table
}

const equalKeys = (key: unknown): Error =>
  new Error(`two of its stored keys are equal to ${describeValue(key)}; say with \`merge\` how their states become one`)
