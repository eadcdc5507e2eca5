import { Effect, Schema } from "effect"
import { Aggregate, Keyed, Stream } from "effect-dataflow"
import { expect, it } from "vitest"
import { everywhere } from "../../support/deployments.ts"

const Ping = Schema.Struct({ at: Schema.Int, id: Schema.Int })
const pings = Stream.fromIterable([1, 2, 3].map((at) => ({ at, id: 0 })), { schema: Ping })
const State = Schema.Struct({ count: Schema.Int, times: Schema.Array(Schema.Int), last: Schema.NullOr(Ping) })
const initial = () => ({ count: 0, times: [], last: null })

it("lets a struct state be changed in place", () => {
  const processed = Keyed.process(pings, {
    key: "id",
    time: "at",
    state: State,
    schema: Schema.String,
    initial,
    onRecord: (cell, ping) => {
      cell.state.count++
      cell.state.times.push(ping.at)
      cell.state.last = ping
      cell.setTimer(9)
    },
    onTimer: (cell) => cell.emit(`${cell.state.count}: ${cell.state.times.join()}`)
  })
  const stepped = Stream.stateMachine(pings, {
    key: "id",
    by: "at",
    state: State,
    schema: Schema.Int,
    initial,
    step: (state, { at }) => [state, [state.count += at]]
  })
  const accumulated = Stream.accumulate(pings, { schema: State, initial, add: (state) => (state.count++, state) })
  const count = Aggregate.make({
    state: State,
    schema: Schema.Int,
    initial,
    add: (state) => (state.count++, state),
    merge: (state, other) => (state.count += other.count, state),
    result: (state) => state.count
  })
  return everywhere(() =>
    Effect.gen(function*() {
      expect(yield* Stream.runCollect(processed)).toEqual(["3: 1,2,3"])
      expect(yield* Stream.runCollect(stepped)).toEqual([1, 3, 6])
      expect(yield* Stream.runCollect(accumulated)).toMatchObject([{ count: 3 }])
      expect(yield* Stream.runCollect(Stream.aggregate(pings, { aggregate: { count } }))).toEqual([{ count: 3 }])
    })
  )
})

// These are for the compiler, which test/docs runs over this file.
export const replace = (cell: Keyed.Cell<number, typeof State.Type, never>, state: typeof State.Type) => {
  cell.state = state
  // @ts-expect-error: a record that the state holds may be shared.
  cell.state.last!.at = 0
}
export const generic = <S>(cell: Keyed.Cell<number, S, S>, next: (state: S) => S) => {
  cell.state = next(cell.state)
  cell.emit(cell.state)
}
export const declared = (cell: Keyed.Cell<number, { times: ReadonlyArray<number> }, never>, times: readonly [1]) => {
  cell.state.times = times
}
