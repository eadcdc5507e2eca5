/** The leaderboard's dataflow without HTTP: durable writes against PostgreSQL's upserts, lookups against a `Map`, and growth. */
import { Effect, Exit, Layer, Logger, Option, Order, Scope } from "effect"
import { Dataflow, Stream, View, Worker } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import { cpSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import pg from "pg"
import { leaderboard } from "../examples/leaderboard/job.ts"
import { startPostgres } from "../examples/servers.ts"
import { type Benchmark, type Contender, makeRng, type Sample, scale, timed, under } from "./harness.ts"
import { liveBytes } from "./memory.ts"
import { unrelated } from "./unrelated.ts"

const players = 10_000
const rowCount = Math.round(200_000 * scale)
const lookups = Math.round(500_000 * scale)
/** Enough to fill the horizon of ids, which is the last thing to stop growing. */
const fewWrites = Math.round(120_000 * scale)

interface Score {
  readonly player: string
  readonly points: number
}

const scoresOf = (count: number): Array<Score> => {
  const rng = makeRng()
  return Array.from({ length: count }, () => ({ player: `p${rng() % players}`, points: 1 + rng() % 100 }))
}

const checksum = (rows: ReadonlyArray<{ readonly player: string; readonly total: number }>): number =>
  rows.reduce((sum, { player, total }) => sum + Number(player.slice(1)) * total, 0)

/** The dataflow and the view of the example. */
const board = Effect.gen(function*() {
  const app = yield* Dataflow.start(leaderboard())
  const view = yield* View.make(app.outputs.totals, {
    key: "player",
    order: Order.mapInput(Order.Number, (row) => -row.total)
  })
  yield* view.page({ limit: 10 })
  return { view, write: (id: number, score: Score) => app.write({ scores: [[score, 1]] }, { id: `s${id}` }) }
})

const inDirectory = (directory: string) => Layer.merge(CheckpointDirectory.layer(directory), Logger.layer([]))

const withDirectory = async <A>(use: (directory: string) => Promise<A>): Promise<A> => {
  const directory = mkdtempSync(join(tmpdir(), "serve-"))
  return use(directory).finally(() => rmSync(directory, { recursive: true }))
}

/** Each writer waits for its write before it makes the next. */
const inTurns = <E>(writers: number, count: number, write: (n: number, writer: number) => Effect.Effect<unknown, E>) =>
  Effect.forEach(
    Array.from({ length: writers }),
    (_, writer) =>
      Effect.gen(function*() {
        for (let n = writer; n < count; n += writers) yield* write(n, writer)
      }),
    { concurrency: "unbounded", discard: true }
  )

const timeWrites = async (
  writers: number,
  count: number,
  write: (n: number, writer: number) => Effect.Effect<unknown, unknown>
): Promise<Omit<Sample, "result">> => {
  const latencies = new Float64Array(count)
  const measured = (n: number, writer: number) => {
    const start = performance.now()
    return Effect.map(write(n, writer), () => latencies[n] = performance.now() - start)
  }
  const { cores, figures } = await timed(1000 * count, () => Effect.runPromise(inTurns(writers, count, measured)))
  const p99 = latencies.sort()[Math.floor(count * 0.99)]
  return { workload: `${count} writes`, cores, figures: { ...figures, p99 } }
}

const ours = (writers: number, count: number): Contender =>
  under(Worker.layerFibers(1), async (run) => {
    const scores = scoresOf(count)
    await run(Stream.runDrain(unrelated()))
    return () =>
      withDirectory((directory) =>
        run(
          Effect.gen(function*() {
            const { view, write } = yield* board
            const sample = yield* Effect.promise(() => timeWrites(writers, count, (n) => write(n, scores[n])))
            return { ...sample, result: checksum(yield* view.records) }
          }).pipe(Effect.scoped, Effect.provide(inDirectory(directory)))
        )
      )
  })

/** A prepared upsert on a connection for each writer. Unlike ours it keeps no ids and no ranking. */
const postgres = (writers: number, count: number): Contender => ({
  async prepare() {
    const scores = scoresOf(count)
    const server = await startPostgres({ settings: { fsync: "on" } })
    const options = { host: "127.0.0.1", port: server.port, user: "postgres" }
    const clients = Array.from({ length: writers }, () => new pg.Client(options))
    await Promise.all(clients.map((client) => client.connect()))
    const [admin] = clients
    if ((await admin.query("show fsync")).rows[0].fsync !== "on") throw new Error("fsync is off")
    await admin.query("create table totals (player text primary key, total float8 not null)")
    const text = "insert into totals values ($1, $2) on conflict (player) do update set total = totals.total + $2"
    const upsert = (n: number, writer: number) =>
      Effect.promise(() => clients[writer].query({ name: "add", text, values: [scores[n].player, scores[n].points] }))
    return {
      async run() {
        await admin.query("truncate totals")
        const sample = await timeWrites(writers, count, upsert)
        return { ...sample, result: checksum((await admin.query("select * from totals")).rows) }
      },
      close: () => Promise.all(clients.map((client) => client.end())).then(() => server.remove())
    }
  }
})

type Row = { readonly player: string; readonly total: number }
type Get<A> = (player: string) => Effect.Effect<A, unknown>

const getting = <A>(
  rowOf: (found: A) => Row,
  load: (scores: Array<Score>) => Effect.Effect<Get<A>, unknown, Scope.Scope>
): Contender => ({
  async prepare() {
    const [rng, scope] = [makeRng(), Scope.makeUnsafe()]
    await Effect.runPromise(Stream.runDrain(unrelated()))
    const scores = Array.from({ length: rowCount }, (_, n) => ({ player: `p${n}`, points: n }))
    const get = await Effect.runPromise(Scope.provide(load(scores), scope))
    const sum = Effect.fnUntraced(function*(keys: ReadonlyArray<string>) {
      let sum = 0
      for (let i = 0; i < keys.length; i++) sum += rowOf(yield* get(keys[i])).total
      return sum
    })
    const keys = Array.from({ length: lookups }, () => `p${rng() % rowCount}`)
    return {
      run: async () => ({ ...await timed(1000 * lookups, () => Effect.runPromise(sum(keys))), workload: "lookups" }),
      close: () => Effect.runPromise(Scope.close(scope, Exit.void))
    }
  }
})

const viewGet = getting<Option.Option<Row>>(
  Option.getOrThrow,
  Effect.fnUntraced(function*(scores) {
    const app = yield* Dataflow.start(leaderboard())
    const view = yield* View.make(app.outputs.totals, { key: "player" })
    yield* app.write({ scores: scores.map((score) => [score, 1]) })
    return (player: string) => view.get(player)
  })
)

const mapGet = getting<Row | undefined>((row) => row!, (scores) => {
  const rows = new Map(scores.map(({ player, points }) => [player, { player, total: points }]))
  return Effect.succeed((player) => Effect.sync(() => rows.get(player)))
})

const bytesIn = (directory: string): number =>
  readdirSync(directory, { recursive: true, encoding: "utf8" })
    .reduce((sum, name) => sum + (statSync(join(directory, name), { throwIfNoEntry: false })?.size ?? 0), 0)

/** Restarts from a copy of a directory that is in use, which is what a kill would have left. It gives the milliseconds. */
const restart = (directory: string, expected: number): Promise<number> =>
  withDirectory(async (copy) => {
    cpSync(directory, copy, { recursive: true, filter: (path) => !path.includes("lease") })
    const start = performance.now()
    return Effect.gen(function*() {
      const { view } = yield* board
      const millis = performance.now() - start
      if (checksum(yield* view.records) !== expected) throw new Error("the restart has other totals")
      return millis
    }).pipe(Effect.scoped, Effect.provide(inDirectory(copy)), Effect.runPromise)
  })

const mean = (values: ReadonlyArray<number>): number => values.reduce((a, b) => a + b) / values.length

/** The log fills and is trimmed over and over, so each figure is the mean of several moments. */
const growth = async (directory: string): Promise<Sample> => {
  const [rng, empty] = [makeRng(), await liveBytes()]
  let written = 0
  return Effect.gen(function*() {
    const { view, write } = yield* board
    const writeMore = (count: number) =>
      inTurns(64, count, () => write(written++, { player: `p${rng() % players}`, points: 1 + rng() % 100 }))
    const figures: Record<string, number> = {}
    for (const [label, total] of [["", fewWrites], [" at 10×", 10 * fewWrites]] as const) {
      yield* writeMore(total - written)
      const moments: Array<ReadonlyArray<number>> = []
      for (let moment = 0; moment < 5; moment++) {
        yield* writeMore(Math.round(fewWrites / 12))
        // A checkpoint that is under way would remove files while they are copied.
        yield* Effect.sleep(300)
        const [memory, expected] = [(yield* Effect.promise(liveBytes)) - empty, checksum(yield* view.records)]
        moments.push([
          memory / 1e6,
          bytesIn(directory) / 1e6,
          yield* Effect.promise(() => restart(directory, expected))
        ])
      }
      for (const [at, name] of ["memory", "disk", "restart"].entries()) {
        figures[name + label] = mean(moments.map((moment) => moment[at]))
      }
    }
    return { workload: "growth", result: checksum(yield* view.records), figures }
  }).pipe(Effect.scoped, Effect.provide(inDirectory(directory)), Effect.runPromise)
}

/** It is too long to repeat, so its one run stands for the warm-up too. */
const growing: Contender = {
  mostRuns: 1,
  async prepare() {
    const { cores, result } = await timed(1, () => withDirectory(growth))
    const sample = { ...result as Sample, cores }
    return { run: () => new Promise((resolve) => setTimeout(resolve, 100, sample)) }
  }
}

const [many, few] = [Math.round(20_000 * scale), Math.round(1000 * scale)]
const kinds = { memory: "MB", disk: "MB", restart: "ms" }

const benchmark: Benchmark = {
  units: {
    time: "µs",
    p99: "ms",
    ...kinds,
    ...Object.fromEntries(Object.entries(kinds).map(([name, unit]) => [`${name} at 10×`, unit]))
  },
  contenders: {
    writes: ours(64, many),
    postgres: postgres(64, many),
    "one-writer": ours(1, few),
    "one-writer-postgres": postgres(1, few),
    get: viewGet,
    map: mapGet,
    growth: growing
  },
  ratios: (of) => ({
    "writes/postgres": { value: of("postgres") / of("writes"), atLeast: 3 },
    "get/map": { value: of("map") / of("get"), atLeast: 0.5 },
    "p99/postgres": { value: of("postgres", "p99") / of("writes", "p99") },
    "one-writer/postgres": { value: of("one-writer-postgres") / of("one-writer") },
    ...Object.fromEntries(
      Object.keys(kinds).map((
        name
      ) => [`${name}/10x-writes`, { value: of("growth", name) / of("growth", `${name} at 10×`) }])
    )
  })
}

export default benchmark
