/**
 * Writers and readers at once on a durable dataflow, which crashes at any call to its store: while it appends, replays,
 * checkpoints or trims. Of an append that had not been synced, any bytes may stay. A history checker judges the outcome.
 */
import { Effect, Schema, Semaphore } from "effect"
import {
  Aggregate,
  Checkpoint,
  Collection,
  Dataflow,
  DataflowError,
  type Sink,
  Stream,
  View,
  Worker
} from "effect-dataflow"
import { type Call, type History, violations } from "../../driver/history.ts"
import { everyTurns, makeDisk, silently } from "../../driver/support.ts"
import { multiset, type Random, type Scenario } from "../scenario.ts"

const Row = Schema.Struct({ write: Schema.Int, input: Schema.String, time: Schema.Number })

const describe = (sink: Sink.Sink<Collection.Update<typeof Row.Type>, unknown>) => {
  const inputs = { a: Collection.input({ schema: Schema.Int }), b: Collection.input({ schema: Schema.Int }) }
  const stamped = (input: "a" | "b") =>
    Stream.map(
      Stream.withTime(inputs[input]),
      ({ record: [write, diff], time }): Collection.Update<typeof Row.Type> => [{ write, input, time }, diff],
      { schema: Collection.updateSchema(Row) }
    )
  const rows = Collection.concat(stamped("a"), stamped("b"))
  const counts = Collection.aggregate(rows, { key: "input", aggregate: { count: Aggregate.count } })
  return Dataflow.make({
    inputs,
    outputs: { rows: Collection.consolidate(rows), counts },
    sinks: { copy: Stream.writeTo(rows, sink) }
  })
}

const crash = new DataflowError.CheckpointError({ location: "memory", kind: "Storage", reason: "the power failed" })

/** What stays of an append that was not synced. `seed` picks the place. */
const remains = {
  nothing: () => new Uint8Array(0),
  all: (bytes: Uint8Array) => bytes,
  "a torn tail": (bytes: Uint8Array, seed: number) => bytes.slice(0, seed % bytes.length),
  "zeros at the end": (bytes: Uint8Array, seed: number) => bytes.slice().fill(0, seed % bytes.length),
  "zeros at the start": (bytes: Uint8Array, seed: number) => bytes.slice().fill(0, 0, 1 + seed % bytes.length),
  "a hole": (bytes: Uint8Array, seed: number) => bytes.slice().fill(0, seed % bytes.length, seed % bytes.length + 9)
}

interface Fault {
  /** Which calls count, and how many of them go well. */
  readonly during: "anything" | "replay" | "trimming"
  readonly hazards: number
  readonly leaves: keyof typeof remains
  readonly seed: number
}

const crashing = (store: Checkpoint.Store, { during, hazards, leaves, seed }: Fault): Checkpoint.Store => ({
  location: store.location,
  acquire: Effect.map(store.acquire, (lease): Checkpoint.Lease => {
    const log = lease.log!
    let fuse = hazards
    const hazard = (kind: Fault["during"]) =>
      Effect.suspend(() => fuse < 0 || ([kind, "anything"].includes(during) && --fuse < 0) ? crash : Effect.void)
    const slowly = Effect.replicateEffect(Effect.yieldNow, [0, 2, 8, 30][seed % 4], { discard: true })
    const risky = <A, E>(kind: Fault["during"], step: Effect.Effect<A, E>) =>
      slowly.pipe(Effect.andThen(hazard(kind)), Effect.andThen(step), Effect.tap(slowly), Effect.tap(hazard(kind)))
    return {
      ...lease,
      write: (id, bytes) => risky("anything", lease.write(id, bytes)),
      remove: (id) => risky("anything", lease.remove(id)),
      log: {
        list: log.list,
        read: (part) => risky("replay", log.read(part)),
        remove: (part) => risky("trimming", log.remove(part)),
        append: (part, offset, bytes) =>
          risky(
            "anything",
            Effect.andThen(
              Effect.tapError(hazard("anything"), () => log.append(part, offset, remains[leaves](bytes, seed))),
              log.append(part, offset, bytes)
            )
          )
      }
    }
  })
})

type Action = "write with an id" | "write" | "repeat" | "insert and commit" | "checkpoint"

const attemptOf = (random: Random, hazards: number) => ({
  fault: {
    during: random.pick(["anything", "anything", "replay", "trimming"] as const),
    hazards,
    leaves: random.pick(Object.keys(remains) as Array<Fault["leaves"]>),
    seed: random.below(1000)
  },
  writers: random.list(
    4,
    () =>
      random.list(
        5,
        () => random.pick<Action>(["write with an id", "write", "repeat", "insert and commit", "checkpoint"])
      )
  ),
  reads: random.below(6),
  workers: 1 + random.below(4),
  turns: random.pick([1000, 1, 4, 20]),
  options: {
    keep: 1 + random.below(3),
    logBytes: random.pick([2 ** 20, 1, 300]),
    stopTimeout: random.pick([0, 5000])
  }
})

export default {
  weight: 0.7,
  quick: 7,
  generate(random) {
    const attempts = random.list(5, () => attemptOf(random, random.pick([Infinity, 0, 1, 3, random.below(40)])))
    const last = attemptOf(random, Infinity)
    const actual = Effect.gen(function*() {
      const store = Checkpoint.memoryStore()
      const disk = makeDisk<Collection.Update<typeof Row.Type>>()
      const history: History = { calls: [], readings: [] }
      let moment = 0
      let writes = 0

      const serve = Effect.fnUntraced(function*({ reads, writers }: typeof last) {
        const app = yield* Dataflow.start(describe(disk.sink))
        const [rows, counts] = [yield* View.make(app.outputs.rows), yield* View.make(app.outputs.counts)]
        // Any commit takes whatever has been inserted, so a writer that inserts keeps the others out meanwhile.
        const turn = Semaphore.makeUnsafe(100)
        const inTwoSteps = Effect.fnUntraced(function*(write: number) {
          for (const input of [app.inputs.a, app.inputs.b]) {
            yield* Effect.andThen(Collection.insert(input, [write]), Effect.replicateEffect(Effect.yieldNow, 3))
          }
          const time = yield* Collection.commit(app.inputs.a, app.inputs.b)
          return yield* Effect.as(rows.awaitPast(time), { time, repeated: false })
        }, turn.withPermits(100))
        const send = Effect.fnUntraced(function*(write: number, id: string | undefined, atOnce: boolean = true) {
          const call: Call = { write, id, began: moment++ }
          history.calls.push(call)
          const written = yield* atOnce
            ? turn.withPermit(app.write({ a: [[write, 1]], b: [[write, 1]] }, { id }))
            : inTwoSteps(write)
          call.acknowledged = { ...written, at: moment++ }
        })
        const act = (action: Action): Effect.Effect<void, unknown> =>
          Effect.suspend(() => {
            if (action === "checkpoint") return app.checkpoint
            const earlier = action === "repeat" ? history.calls.findLast(({ id }) => id !== undefined) : undefined
            if (earlier !== undefined) return send(earlier.write, earlier.id)
            const write = writes++
            return send(
              write,
              action === "write with an id" ? `id ${write}` : undefined,
              action !== "insert and commit"
            )
          })
        const read = Effect.gen(function*() {
          const [began, [frontier]] = [moment++, yield* app.outputs.rows.frontier]
          history.readings.push({ began, frontier, rows: yield* rows.records })
          return frontier
        })
        // One reader looks the moment that a time completes, and the others whenever they happen to.
        yield* Effect.forkScoped(Effect.forever(Effect.flatMap(read, app.outputs.rows.awaitPast)))
        const retries = history.calls.filter(({ acknowledged, id }) => id !== undefined && acknowledged === undefined)
        yield* Effect.all([
          ...retries.slice(-4).map(({ id, write }) => send(write, id)),
          ...writers.map((actions) => Effect.forEach(actions, act)),
          Effect.replicateEffect(Effect.andThen(read, Effect.replicateEffect(Effect.yieldNow, 4)), reads)
        ], { concurrency: "unbounded" })
        yield* send(writes++, undefined)
        return { rows: yield* rows.records, counts: yield* counts.records }
      }, Effect.scoped)

      const run = (attempt: typeof last) =>
        Effect.provide(serve(attempt), [
          everyTurns(crashing(store, attempt.fault), attempt.turns, attempt.options),
          Worker.layerFibers(attempt.workers),
          silently
        ])
      for (const attempt of attempts) {
        yield* Effect.catch(run(attempt), (e) => e === crash ? Effect.void : Effect.fail(e))
      }
      const { counts, rows } = yield* run({ ...last, options: { ...last.options, stopTimeout: 5000 } })
      const [copied, kept] = [disk.published.map(([row]) => row), rows].map((some) => multiset(some).join())
      if (copied !== kept) return [`the sink has ${copied}, and the view ${kept}`]
      const miscounted = counts.filter(({ count }) => count !== rows.length / 2)
      return [...violations(history, rows), ...miscounted.map(({ count, input }) => `${input} counts ${count}`)]
    })
    return { description: [...attempts, last], actual, expected: [] }
  }
} satisfies Scenario
