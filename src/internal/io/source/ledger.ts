/**
 * How far each of a worker's partitions has been sent, whether it is open or not. Every partition is in the ledger of
 * exactly one worker at any cut, and a checkpoint writes only those that have moved.
 */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Context, Table } from "../../../Operator.ts"
import type { RunOptions, Source } from "../../../Source.ts"
import { commitsOf } from "./commits.ts"
import { meaningOf, type Timing } from "./delivery.ts"
import { type Progress, progressSchema } from "./partition.ts"

export class Ledger {
  /** The run resumes from a checkpoint that has this source. */
  isRestored: boolean = false
  /** The greatest watermark that any partition has had. */
  greatest: number = -Infinity
  /** How many of its partitions have. */
  finished: number = 0
  private readonly entries: Map<string, Progress> = new Map()
  private table: Table<string, Omit<Progress, "partition">> | undefined = undefined
  /** For a source that hears of commits: the positions that have moved since the last cut. */
  private moved: Map<string, unknown> | undefined = undefined

  get size(): number {
    return this.entries.size
  }

  get(partition: string): Progress | undefined {
    return this.entries.get(partition)
  }

  values(): Iterable<Progress> {
    return this.entries.values()
  }

  set(progress: Progress): void {
    const { partition, position, records, watermark } = progress
    if (position.length > 0 && position !== this.entries.get(partition)?.position) {
      this.moved?.set(partition, position[0])
    }
    if (records > 0) this.greatest = Math.max(this.greatest, watermark)
    this.put(progress)
    this.table?.set(this.table.add(partition), progress)
  }

  delete(partition: string): void {
    if (this.entries.get(partition)?.finished) this.finished--
    if (this.entries.delete(partition)) this.table?.remove(this.table.find(partition))
  }

  /** Every worker restores all the entries, and `share` picks those that are now its own. */
  declare(
    context: Context<number>,
    position: Schema.Schema<unknown>,
    timing: Timing,
    share: (all: ReadonlyArray<Progress>) => ReadonlyArray<Progress>
  ): void {
    const common = { meaning: meaningOf(timing), placement: "everywhere" } as const
    const schema = progressSchema(position)
    const { partition: key, ...fields } = schema.fields
    const table = this.table = context.table({ ...common, name: "positions", key, value: Schema.Struct(fields) })
    const resume = (all: ReadonlyArray<Progress>): void => {
      this.isRestored = true
      for (const progress of share(all)) {
        // Setting an entry that the table has would have it written again.
        if (table.find(progress.partition) < 0) this.set(progress)
        else this.put(progress)
        if (progress.position.length > 0) this.moved?.set(progress.partition, progress.position[0])
      }
      for (const id of table.ids()) if (!this.entries.has(table.keyAt(id))) table.remove(id)
    }
    context.state({
      ...common,
      name: "greatest watermark",
      schema: Schema.Number,
      save: () => [this.greatest],
      restore: (times) => {
        this.greatest = Math.max(...times)
        resume(Array.from(table.ids(), (id) => ({ ...table.get(id), partition: table.keyAt(id) })))
      }
    })
    context.formerState({ ...common, name: "partitions", schema, restore: resume })
  }

  /** Tells a source of the positions that each stored checkpoint has moved. */
  tellOfCommits<R>(
    context: Context<number>,
    source: Source<unknown, unknown, R>,
    options: () => RunOptions
  ): Effect.Effect<void, never, R> {
    if (source.committed === undefined || source.position === undefined) return Effect.void
    const moved = this.moved = new Map<string, unknown>()
    return Effect.map(
      Effect.context<R>(),
      (services) =>
        commitsOf(context).listen<ReadonlyArray<readonly [string, unknown]>>({
          schema: Schema.Array(Schema.Tuple([Schema.String, source.position!])),
          cut: () => {
            const positions = [...moved]
            moved.clear()
            return positions
          },
          committed: (positions) =>
            Effect.forEach(positions, ([partition, position]) => source.committed!(partition, position, options()), {
              discard: true
            }).pipe(Effect.provideContext(services))
        })
    )
  }

  private put(progress: Progress): void {
    this.finished += Number(progress.finished) - Number(this.entries.get(progress.partition)?.finished ?? false)
    this.entries.set(progress.partition, progress)
  }
}
