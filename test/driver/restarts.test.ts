import { Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Checkpoint, Collection, Dataflow, Operator, Stream, View, Window } from "effect-dataflow"
import { expect, it } from "vitest"
import { board, life, open, Score } from "./board.ts"

it("refuses a record that could not be read back from the log", async () => {
  class Stake extends Schema.Class<Stake>("Stake")({ coins: Schema.Int }) {
    readonly stars = "*".repeat(this.coins)
  }
  const store = Checkpoint.memoryStore()
  const serve = Effect.gen(function*() {
    const stakes = Collection.input({ schema: Stake })
    const app = yield* Dataflow.start(Dataflow.make({ inputs: { stakes }, outputs: { stakes } }))
    const spent = Object.assign(new Stake({ coins: 1 }), { coins: -1 })
    expect(yield* Effect.flip(app.write({ stakes: [[spent, 1]] }))).toMatchObject({ _tag: "OperatorError" })
    return (yield* app.write({ stakes: [[new Stake({ coins: 1 }), 1]] })).time
  })
  expect([await life(store, serve), await life(store, serve)]).toEqual([0, 1])
})

it("goes on from the time of an input that has been renamed", async () => {
  const store = Checkpoint.memoryStore()
  await life(store, Effect.flatMap(open(), (app) => Effect.all([app.add("ada", 1), app.add("ada", 2), app.checkpoint])))
  const { inputs: { scores: points }, outputs } = board()
  const renamed = Effect.flatMap(
    Dataflow.start(Dataflow.make({ inputs: { points }, outputs })),
    (app) => app.write({ points: [[{ player: "ada", points: 4 }, 1]] })
  )
  expect([await life(store, renamed), await life(store, renamed)]).toMatchObject([{ time: 2 }, { time: 3 }])
})

it("closes an input that is new since the run finished", async () => {
  const store = Checkpoint.memoryStore()
  await life(store, Effect.flatMap(open(), (app) => Effect.all([app.inputs.scores.close, app.await])))
  const [{ inputs, outputs }, more] = [board(), Collection.input({ schema: Score })]
  const refusal = Effect.flatMap(
    Dataflow.start(Dataflow.make({ inputs: { ...inputs, more }, outputs })),
    (app) => Effect.flip(Effect.timeout(app.write({ more: [] }), "2 seconds"))
  )
  expect((await life(store, refusal)).message).toContain("it is closed")
})

it("gets past a harmful record that is in a checkpoint, once its operator has another name", async () => {
  const store = Checkpoint.memoryStore()
  const start = (name: string) => {
    const sales = Dataflow.input({ schema: Schema.Struct({ at: Schema.Int, amount: Schema.Int }), eventTime: "at" })
    const checked = Window.tumbling(sales, 10, { name, aggregate: { total: Aggregate.sum("amount") } }).pipe(
      Stream.map(({ total }) => "*".repeat(total))
    )
    return Dataflow.start(Dataflow.make({ inputs: { sales }, outputs: { checked } }))
  }
  await life(
    store,
    Effect.gen(function*() {
      const app = yield* start("totals")
      yield* Effect.andThen(app.write({ sales: [{ at: 1, amount: -1 }] }), app.checkpoint)
      yield* Effect.exit(Effect.andThen(app.write({ sales: [{ at: 11, amount: 2 }] }), app.await))
    })
  )
  expect(await life(store, Effect.flip(start("totals")))).toMatchObject({ _tag: "OperatorError" })
  const rest = Effect.flatMap(
    start("sums"),
    (app) => Effect.andThen(app.inputs.sales.close, EffectStream.runCollect(app.outputs.checked.records))
  )
  expect(await life(store, rest, { dropped: ["totals"], startEmpty: ["sums"] })).toEqual(["**"])
})

it("answers an event id with a snapshot if a source may have given its time other records since", async () => {
  const store = Checkpoint.memoryStore()
  const firstEvent = (times: Array<Array<string>>, lastEventId?: string) =>
    Effect.gen(function*() {
      const schema = Collection.updateSchema(Schema.String)
      const rows = Operator.source({ name: "rows", output: { schema } }, ({ context, output }) => {
        context.state({ name: "none", schema: Schema.Int, placement: "anywhere", save: () => [], restore() {} })
        const capability = output.initial()
        return () => {
          for (const [time, rows] of times.splice(0).entries()) {
            output.session(capability, time).giveAll(rows.map((row) => [row, 1]))
            capability.downgrade(time + 1)
          }
        }
      })
      const last = times.length - 1
      const view = yield* View.make((yield* Dataflow.start(Dataflow.make({ outputs: { rows } }))).outputs.rows)
      yield* view.awaitPast(last)
      const texts = EffectStream.decodeText(View.serverSentEvents(view, { lastEventId }))
      const [event] = yield* EffectStream.runCollect(
        EffectStream.take(EffectStream.filter(texts, (t) => t[0] !== ":"), 1)
      )
      const [, id, data] = /^id: (.*)\ndata: (.*)/.exec(event)!
      return { id, ...JSON.parse(data) }
    })
  const { id } = await life(store, firstEvent([["a"]]))
  expect(await life(store, firstEvent([["a", "b"], ["c"]], id)))
    .toMatchObject({ snapshot: true, records: [["a", 1], ["b", 1], ["c", 1]] })
})
