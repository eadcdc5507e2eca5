/** Three jobs that hold a total for each key. The totals that each sends add up to the number of changes. */
import { Schema } from "effect"
import { Aggregate, Collection, Keyed, Stream, Window } from "effect-dataflow"
import type { Change } from "./feed.ts"

type Changes = Stream.Stream<Change, unknown>
type Totals = Stream.Stream<number, unknown>

const end = 1e12
const Total = Schema.Struct({ key: Schema.Int, total: Schema.Int })
const Region = Schema.Struct({ key: Schema.Int, region: Schema.Int })

export const jobs = {
  window: (changes: Changes): Totals =>
    Window.tumbling(changes, end, { key: "key", aggregate: { total: Aggregate.count, at: Aggregate.sum("at") } }).pipe(
      Stream.map(({ total }) => total)
    ),

  process: (changes: Changes): Totals =>
    Keyed.process(changes, {
      key: "key",
      state: Schema.Struct({ total: Schema.Int, at: Schema.Int }),
      schema: Schema.Int,
      initial: () => ({ total: 0, at: 0 }),
      onRecord(cell, { at }) {
        cell.state = { total: cell.state.total + 1, at: cell.state.at + at }
        cell.emit(1)
      }
    }),

  join: (changes: Changes): Totals => {
    const totals = Stream.flatMap(changes, ({ before, key }): Array<Collection.Update<typeof Total.Type>> => {
      const added = [{ key, total: before + 1 }, 1] as const
      return before === 0 ? [added] : [[{ key, total: before }, -1], added]
    }, { schema: Collection.updateSchema(Total) })
    const regions = Collection.fromStream(
      Stream.filter(changes, ({ before }) => before === 0).pipe(
        Stream.map(({ key }) => ({ key, region: key % 1000 }), { schema: Region })
      )
    )
    return Stream.map(Collection.join(totals, regions, { on: "key" }), ([{ left }, diff]) => left.total * diff)
  }
}

/** The same states, as a program by hand would hold them, and from their totals and times. */
export const states = {
  window: (totals: Int32Array, times: Float64Array) =>
    Array.from({ length: totals.length }, (_, key) => ({ start: 0, key, total: totals[key], at: times[key] })),
  process: (totals: Int32Array, times: Float64Array) =>
    Array.from({ length: totals.length }, (_, key) => ({ key, total: totals[key], at: times[key] })),
  join: (totals: Int32Array) => ({
    totals: Array.from({ length: totals.length }, (_, key) => ({ key, total: totals[key] })),
    regions: Array.from({ length: totals.length }, (_, key) => ({ key, region: key % 1000 }))
  })
}
