/**
 * The contents of an output as the state of its operator on worker 0, so that checkpoints save and restore them like any
 * other. Under checkpoints they are kept from the start, since a later run may make a view. Otherwise they cost nothing
 * until there is one.
 */
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { OperatorContext } from "../../engine/runtime/index.ts"
import { Counts, recordSchema, updateSchema } from "../../operators/collection/index.ts"
import type { Context } from "../../state/index.ts"
import { StoredEpochs } from "../epochs.ts"
import { type Gathering, Outlet } from "../outlet.ts"
import { type AnyOutput, Contents, PolledContents } from "./contents.ts"
import { defaultHistory, History } from "./history.ts"
import { type Changes, Tally } from "./tally.ts"

const contentsByOutput: WeakMap<AnyOutput, Contents> = new WeakMap()

const placement = "first"

export class StoredContents extends Contents implements Gathering {
  readonly open: StoredEpochs
  private readonly outlet: Outlet

  private constructor(context: Context<unknown>, outlet: Outlet) {
    const [record, time] = [recordSchema(outlet), context.timestamp.schema]
    const [counts, update] = [new Counts(record), updateSchema(record)]
    const table = context.table({ name: "view", key: record, value: counts.schema, accumulators: counts, placement })
    const changes: Schema.Schema<Changes> = Schema.Struct({ time, records: Schema.Array(update) })
    const history = new History(context.orderedIndex({ name: "history", value: changes, placement }))
    super(record, context.timestamp, new Tally(table, counts), history)
    this.outlet = outlet
    this.open = new StoredEpochs(context, update, placement)
    this.declarePosition(context)
    ;(context as unknown as OperatorContext).declaring().outlastsRun = true
  }

  static declare(context: Context<unknown>, outlet: Outlet): void {
    contentsByOutput.set(outlet, new StoredContents(context, outlet))
  }

  get frontier(): ReadonlyArray<unknown> {
    return this.outlet.times
  }

  get follow(): Effect.Effect<void, unknown> {
    return this.outlet.waiters.until(() => this.outlet.times.length === 0)
  }

  refresh(): undefined {
    return undefined
  }

  later(f: () => void): void {
    this.outlet.context.later(f)
  }

  /** The run takes checkpoints. No operator has run yet. */
  keep(): void {
    this.history.limit = defaultHistory
    this.open.store()
    this.outlet.gathering = this
  }

  /** Views are now the output's only readers. */
  takeOver(): void {
    const { open, outlet } = this
    const untaken = outlet.surrender()
    if (outlet.gathering !== undefined) return
    outlet.gathering = this
    for (const { records, time } of untaken) open.add(time, records)
    this.complete(open.takeBefore(outlet.times) as ReadonlyArray<Changes>)
  }

  private declarePosition(context: Context<unknown>): void {
    const { history, tally } = this
    const time = Schema.UndefinedOr(context.timestamp.schema)
    context.state({
      name: "position",
      schema: Schema.Struct({ time, horizon: time, next: Schema.Int, updates: Schema.Int, limit: Schema.Number }),
      placement,
      save: () => {
        const { horizon, limit, next, updates } = history
        return context.worker === 0 ? [{ time: tally.time, horizon, next, updates, limit }] : []
      },
      restore: (saved) => {
        for (const { time, ...position } of saved) {
          tally.time = time
          Object.assign(history, position)
        }
      }
    })
  }
}

/** Makes an output's contents part of each checkpoint, if it is a collection. */
export const keepContents = (outlet: Outlet): void => {
  outlet.checkpointed = true
  ;(contentsByOutput.get(outlet) as StoredContents | undefined)?.keep()
}

/** The contents for a view. It throws if they would not be whole after a restart. */
export const contentsOf = (output: AnyOutput): Contents => {
  const known = contentsByOutput.get(output)
  if (known instanceof StoredContents) known.takeOver()
  if (known !== undefined) return known
  if (output instanceof Outlet && output.checkpointed) {
    throw new Error(
      `the output "${output.context.name}" is not known to be a collection, so checkpoints do not keep its contents; `
        + "give its stream the Schema Collection.updateSchema(Record), or pass it through Collection.consolidate"
    )
  }
  const polled = new PolledContents(output)
  contentsByOutput.set(output, polled)
  return polled
}
