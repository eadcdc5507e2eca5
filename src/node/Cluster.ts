/**
 * Runs a job on whichever machines are up. Effect Cluster says which those are and which one leads; data flows over
 * direct links, as under `Network`; and whenever a runner joins or is lost, the job goes on from its last checkpoint.
 *
 * @module
 */
import * as NodeClusterSocket from "@effect/platform-node/NodeClusterSocket"
import * as MessageStorage from "effect/cluster/MessageStorage"
import { RunnerStorage } from "effect/cluster/RunnerStorage"
import { Sharding } from "effect/cluster/Sharding"
import * as ShardingConfig from "effect/cluster/ShardingConfig"
import * as SqlRunnerStorage from "effect/cluster/SqlRunnerStorage"
import type { ConfigError } from "effect/Config"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as Semaphore from "effect/Semaphore"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import type * as Checkpoint from "../Checkpoint.ts"
import { type DeploymentError, PeerError } from "../DataflowError.ts"
import { following } from "../internal/driver/index.ts"
import { messageOf } from "../internal/driver/thread/index.ts"
import { type ConnectorError, fail } from "../internal/io/connector/index.ts"
import { connect, isStorable } from "../internal/io/sql/index.ts"
import { Board, ensureBoard } from "./internal/cluster/board.ts"
import { lead } from "./internal/cluster/leader.ts"
import { type Runner, serve } from "./internal/cluster/runner.ts"
import { formatAddress, type Options as NetworkOptions, type Settings, settingsOf } from "./internal/network/index.ts"
import { Check } from "./internal/threads/index.ts"

export { ConnectorError } from "../internal/io/connector/index.ts"

/** The parts of Effect Cluster that `run` uses. */
export type Services = Sharding | RunnerStorage | ShardingConfig.ShardingConfig

/** A job, and how its runners connect. All but `dataPort` must be the same on every runner. */
export interface Options extends Omit<NetworkOptions, "addresses" | "process" | "listen" | "session"> {
  /** Names the job in the cluster, and its checkpoints in `CheckpointSql`. */
  readonly name: string
  /** How often checkpoints are taken, and how many are kept. */
  readonly checkpoints?: Checkpoint.Options | undefined
  /** Where this runner listens for data, on its host in the cluster. Any free port by default. */
  readonly dataPort?: number | undefined
  /** How many times in a row a failed attempt is followed by another with no checkpoint between. 10 by default. */
  readonly maxRestarts?: number | undefined
}

/**
 * Makes this process a runner, with its storage in PostgreSQL. What `config` leaves out is read from the environment as
 * Effect Cluster reads it, the runner's address from `HOST` and `PORT`.
 */
export const layer = (
  config?: Partial<ShardingConfig.ShardingConfig["Service"]>
): Layer.Layer<Services, ConnectorError | SqlError | ConfigError, SqlClient> => {
  const storage = Effect.gen(function*() {
    yield* ensureBoard(yield* connect("the cluster"))
    // Runners that start together on a new database race to make its tables, and the losers die.
    return yield* SqlRunnerStorage.make({}).pipe(
      Effect.sandbox,
      Effect.retry({ times: 5, schedule: Schedule.spaced("200 millis") }),
      Effect.catch(Effect.failCause)
    )
  })
  return NodeClusterSocket.layer({ storage: "byo", shardingConfig: config }).pipe(
    Layer.catchTag(
      "SocketServerError",
      ({ reason }) =>
        Layer.effect(Sharding, fail("the cluster", "Invalid", `this runner cannot listen: ${messageOf(reason.cause)}`))
    ),
    Layer.provide(MessageStorage.layerNoop),
    Layer.provideMerge(Layer.effect(RunnerStorage, storage)),
    Layer.provideMerge(ShardingConfig.layerFromEnv(config))
  )
}

const enrol = Effect.fnUntraced(function*(
  options: Options
): Effect.fn.Return<Runner, DeploymentError | ConnectorError, ShardingConfig.ShardingConfig | SqlClient> {
  const job = options.name
  const target = `job ${JSON.stringify(job)}`
  const { runnerAddress, runnerListenAddress } = yield* ShardingConfig.ShardingConfig
  if (!isStorable(job)) return yield* fail(target, "Invalid", "PostgreSQL cannot hold that name")
  if (Option.isNone(runnerAddress)) return yield* fail(target, "Invalid", "this process is a client, not a runner")
  const address = formatAddress(runnerAddress.value)
  const listen = formatAddress(Option.getOrElse(runnerListenAddress, () => runnerAddress.value))
  const settingsFor = (addresses: ReadonlyArray<string>, session: string): Effect.Effect<Settings, DeploymentError> =>
    Check.checked(() => {
      const settings = settingsOf({ ...options, addresses, process: addresses.indexOf(address), listen, session })
      return {
        ...settings,
        listen: { ...settings.listen, port: Check.integer("dataPort", options.dataPort ?? 0, 0, 65535) }
      }
    })
  const { startMillis } = yield* settingsFor([address], "")
  const database = yield* connect(target, startMillis)
  yield* ensureBoard(database)
  const board = new Board(database, job)
  const found = yield* board.read()
  return {
    job,
    address,
    board,
    bygone: found?.ended ? found.session : undefined,
    patienceMillis: startMillis,
    busy: Semaphore.makeUnsafe(1),
    // This runner's own options have passed, so another's address is at fault, and a later attempt may go without it.
    settings: ({ runners, session }) =>
      Effect.mapError(settingsFor(runners, session), ({ reason }) => new PeerError({ worker: 0, reason }))
  }
})

/**
 * Takes part in a job until it ends. Every runner calls this, and the one that leads runs `program`, which is one
 * `Stream.runInto` or `Stream.runDrain` of a `Job`, once for each attempt. If the job fails, the leader fails with its
 * error and the others with a `PeerError` that quotes it.
 *
 * @example
 * ```ts
 * import { PgClient } from "@effect/sql-pg"
 * import { Config, Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Cluster from "effect-dataflow/node/Cluster"
 * import { countWords } from "./jobs.ts"
 *
 * export const program = Effect.gen(function*() {
 *   yield* Cluster.run(Stream.runDrain(countWords("to be")), {
 *     name: "words",
 *     entry: new URL("./jobs.ts", import.meta.url),
 *     secret: yield* Config.Redacted("SECRET")
 *   })
 * }).pipe(
 *   Effect.provide(Cluster.layer()),
 *   Effect.provide(PgClient.layerConfig({ url: Config.Redacted("DATABASE_URL") }))
 * )
 * ```
 */
export const run = <E, R>(
  program: Effect.Effect<void, E, R>,
  options: Options
): Effect.Effect<void, E | DeploymentError | PeerError | ConnectorError, R | Services | SqlClient> =>
  Effect.scoped(Effect.gen(function*() {
    const maxRestarts = yield* Check.checked(() =>
      Check.integer("maxRestarts", options.maxRestarts ?? 10, 0, Number.MAX_SAFE_INTEGER)
    )
    const runner = yield* enrol(options)
    const members = (yield* RunnerStorage).getRunners.pipe(
      Effect.map((runners) =>
        runners.flatMap(([{ address }, healthy]) => healthy ? [formatAddress(address)] : []).sort()
      ),
      Effect.orElseSucceed(() => undefined)
    )
    const endings = new Map<string, Exit.Exit<unknown, E | PeerError>>()
    yield* following(1)
    const leading = lead({
      runner,
      program,
      checkpoints: options.checkpoints,
      maxRestarts,
      members,
      onEnd: ({ session }, exit) => endings.set(session, exit)
    })
    // A singleton that fails is neither reported nor started again, so its failure ends this runner's part.
    const broken = yield* Deferred.make<never, ConnectorError>()
    yield* (yield* Sharding).registerSingleton(
      `effect-dataflow/${runner.job}`,
      Effect.scoped(Effect.andThen(following(-1), leading)).pipe(
        Effect.catchCause((cause) => Effect.asVoid(Deferred.failCause(broken, cause)))
      )
    )

    const { failure, runners, session } = yield* Effect.raceFirst(serve(runner), Deferred.await(broken))
    const own = endings.get(session)
    if (own !== undefined) return yield* Effect.asVoid(own)
    if (failure !== null) {
      return yield* new PeerError({ worker: 0, reason: `the job failed on ${runners[0]}: ${failure}` })
    }
  }))
