/** A small durable service, for the tests of the log. */
import { Effect, Layer, Logger, Schema, type Scope } from "effect"
import { Aggregate, Checkpoint, Collection, Dataflow, View } from "effect-dataflow"

export const Score = Schema.Struct({ player: Schema.String, points: Schema.Int })
export type Score = typeof Score.Type

export const board = (check: (score: Score) => void = () => {}) => {
  const scores = Collection.input({ schema: Score })
  const totals = scores.pipe(
    Collection.filter((score) => {
      check(score)
      return true
    }),
    Collection.aggregate({ key: "player", aggregate: { total: Aggregate.sum("points") } })
  )
  return Dataflow.make({ name: "board", inputs: { scores }, outputs: { totals } })
}

type Inputs = ReturnType<typeof board>["inputs"]

export const open = Effect.fnUntraced(
  function*(options?: Dataflow.StartOptions<Inputs>, dataflow: ReturnType<typeof board> = board()) {
    const app = yield* Dataflow.start(dataflow, options)
    const view = yield* View.make(app.outputs.totals)
    return {
      ...app,
      add: (player: string, points: number, id?: string) => app.write({ scores: [[{ player, points }, 1]] }, { id }),
      totals: Effect.map(view.records, (rows) => Object.fromEntries(rows.map(({ player, total }) => [player, total])))
    }
  }
)

/** One life of a service. Unless `stopTimeout` is given it ends as a crash would, with no last checkpoint. */
export const life = <A, E>(
  store: Checkpoint.Store,
  program: Effect.Effect<A, E, Scope.Scope>,
  options?: Checkpoint.Options,
  layer: Layer.Layer<never, unknown> = Logger.layer([])
): Promise<A> =>
  Effect.scoped(program).pipe(
    Effect.provide([Checkpoint.layer(store, { every: "1 hour", stopTimeout: 0, ...options }), layer]),
    Effect.runPromise
  )

export const totalsIn = (store: Checkpoint.Store) => life(store, Effect.flatMap(open(), (app) => app.totals))

export const withLog = (
  store: Checkpoint.Store,
  change: (log: Checkpoint.Log) => Partial<Checkpoint.Log>
): Checkpoint.Store => ({
  location: store.location,
  acquire: Effect.map(store.acquire, (lease) => ({ ...lease, log: { ...lease.log!, ...change(lease.log!) } }))
})

/** What test/fixtures/log-v1 holds: a checkpoint with ids in a segment and in its manifest, and a log of every operation. */
export const fixtureHistory = Effect.gen(function*() {
  const app = yield* open()
  yield* Effect.forEach(Array.from({ length: 300 }, (_, i) => `s${i}`), (id) => app.add("ada", 1, id), {
    concurrency: "unbounded"
  })
  yield* app.checkpoint
  yield* app.add("bo", 2, "in the manifest")
  yield* app.checkpoint
  yield* app.add("zoë", 3, "in the log")
  yield* Collection.insert(app.inputs.scores, [{ player: "bo", points: 10 }])
  yield* app.inputs.scores.advanceTo(40)
})
