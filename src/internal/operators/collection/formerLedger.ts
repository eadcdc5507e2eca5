/** Restores a ledger from a version 1 checkpoint, in which keys that are now equal may have had a group each. */
import * as Schema from "effect/Schema"
import type * as Operator from "../../../Operator.ts"
import { exactOrderOf, shapeOf } from "../../value/index.ts"
import type { Ledger, LedgerOptions, Touch } from "./ledger.ts"
import { type AnyUpdate, updateSchema } from "./update.ts"

interface FormerGroup<S> {
  readonly key: unknown
  readonly state: S
}

/**
 * Call what this returns once all states are back. It fills the ledger, and gives one touch for each group that has
 * changes to send. Groups that were merged are among those, as readers have been told of each of their parts.
 */
export const formerLedger = <I, S>(
  context: Operator.Context<unknown>,
  options: LedgerOptions<I, S>,
  ledger: Ledger<I, S>
): () => Array<Touch> => {
  const { formerState: state, grouping: { schema: key }, output } = options
  let groups: ReadonlyArray<FormerGroup<S>> = []
  let touches: ReadonlyArray<Touch> = []
  context.formerState({
    name: "groups",
    schema: Schema.Struct({ key, state }),
    placement: { key: "key" },
    restore: (saved) => groups = saved
  })
  context.formerState({
    name: "touched",
    schema: Schema.Struct({ key, time: context.timestamp.schema, before: Schema.Array(updateSchema(output)) }),
    placement: { key: "key" },
    restore: (saved) => touches = saved
  })

  /** What readers have been told of a group's parts. */
  const sent = (group: number, parts: Array<FormerGroup<S>>, touched: Array<Touch>): Array<AnyUpdate> =>
    parts.flatMap((part) => {
      const at = touched.findIndex((touch) => exactOrderOf(shapeOf(key))(touch.key, part.key) === 0)
      if (at >= 0) return touched.splice(at, 1)[0].before
      ledger.mergePartial(group, part.state)
      const rows = ledger.rows(group)
      ledger.reset(group)
      return rows
    })

  const byGroup = <A extends { readonly key: unknown }>(entries: ReadonlyArray<A>): Array<Array<A> | undefined> => {
    const lists: Array<Array<A> | undefined> = []
    for (const entry of entries) (lists[ledger.groups.add(entry.key)] ??= []).push(entry)
    return lists
  }

  return () => {
    const [partsOf, touchesOf] = [byGroup(groups), byGroup(touches)]
    groups = touches = []
    return partsOf.flatMap((parts = [], group): Array<Touch> => {
      const touched = touchesOf[group] ?? []
      const changes = parts.length < 2
        ? touched
        : [{ key: parts[0].key, time: touched.at(0)?.time, before: sent(group, parts, touched) }]
      for (const { state } of parts) ledger.mergePartial(group, state)
      return changes
    })
  }
}
