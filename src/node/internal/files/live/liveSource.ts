/** A source whose files may grow, rotate, come and go. One worker reads it all, since one tracker must know it all. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { FileError, reasonOf } from "../../../../internal/io/formats/index.ts"
import { readingFields, type ReadOptions } from "../../../../internal/io/source/index.ts"
import { durationOf } from "../../../../internal/operators/record/index.ts"
import * as Source from "../../../../Source.ts"
import { isPipe } from "../bytes.ts"
import { expand, isPattern, listOf, type Paths } from "../paths.ts"
import type { FileReader } from "../reader.ts"
import type { FileSourceOptions } from "../source.ts"
import { errorOf, nameOf, STANDARD, streamOf } from "../system.ts"
import type { Rules } from "./log.ts"
import { Budget, LogReader } from "./logReader.ts"
import { rotationOf } from "./names.ts"
import { logPosition } from "./trackedFile.ts"
import { type Saved, Tracker } from "./tracker.ts"

interface Session<P> {
  readonly tracker: Tracker<P>
  readonly budget: Budget
}

const rulesOf = (paths: ReadonlyArray<string>, name: string, options: FileSourceOptions): Rules => {
  const [follow, watch] = [options.follow === true, options.watch === true]
  const invalid = (reason: string): FileError => new FileError({ path: name, kind: "Invalid", reason })
  if (follow && options.sequential === true) {
    throw invalid("a followed file never ends, so the follow and sequential options exclude each other")
  }
  if (watch && paths.includes(STANDARD)) throw invalid("the watch option is for files, and not for standard input")
  try {
    return { follow, watch, settle: durationOf("settle", options.settle ?? "3 seconds", 1) }
  } catch (error) {
    throw invalid(reasonOf(error))
  }
}

/** The names to follow. One that is between two files may be taken up at a restart, so only a new run refuses it. */
const namesOf = (paths: ReadonlyArray<string>): Effect.Effect<Array<string>, FileError> =>
  Effect.map(expand(paths, (path) => isPattern(path) ? [] : [path]), (files) => {
    const all = new Set(files)
    return files.filter((path) => paths.includes(path) || !all.has(rotationOf(path)?.log ?? ""))
  })

/** Tells the run of the logs that have something to read and no reader, and of those that are forgotten. */
async function* changesOf<P>(
  tracker: Tracker<P>,
  signal: AbortSignal
): AsyncGenerator<{ added: Array<string>; removed: Array<string> }> {
  const { watch } = tracker.request
  const release = tracker.use()
  signal.addEventListener("abort", () => tracker.onScan?.())
  try {
    await tracker.started
    for (let isFirst = true; !signal.aborted; isFirst = false) {
      if (tracker.failure !== undefined) throw tracker.failure.error
      const logs = Array.from(tracker.logs.values()).filter((log) => log.state === "unread" && !(watch && log.isDone))
      for (const log of logs) log.state = "asked"
      // A name that has come back since it was forgotten must stay.
      const removed = tracker.removed.splice(0).filter((name) => !tracker.logs.has(name))
      if (isFirst || logs.length + removed.length > 0) yield { added: logs.map(({ name }) => name), removed }
      if (!watch) return
      if (!signal.aborted && tracker.failure === undefined) {
        await new Promise<void>((resolve) => tracker.onScan = resolve)
      }
    }
  } finally {
    release()
  }
}

export const liveSource = <A, P>(
  given: Paths,
  options: FileSourceOptions,
  reader: FileReader<A, P>
): Source.Source<A, FileError> => {
  const paths = listOf(given)
  const name = paths.map(nameOf).join(", ")
  const sessions = new WeakMap<object, Session<P>>()
  const open = async (
    paths: ReadonlyArray<string>,
    rules: Rules,
    known: Map<string, Saved<P>>
  ): Promise<Session<P>> => {
    if (!rules.watch && known.size === 0) await Effect.runPromise(expand(paths))
    const files = new Map([...known].filter(([name]) => rules.watch || !isPipe(name)))
    return { tracker: new Tracker(paths, rules, files), budget: new Budget() }
  }

  async function* read(
    partition: string,
    { backlog, fieldsRead, from, run, suspendsAtEnd = false }: ReadOptions<Saved<P>>,
    signal: AbortSignal
  ): AsyncGenerator<Source.Chunk<A, Saved<P>>> {
    const shared = run && sessions.get(run)
    if (shared?.tracker.logs.has(partition) !== true && isPipe(partition)) {
      backlog?.(0)
      return yield* reader.read(partition, { from: from as P | undefined, fieldsRead, signal })
    }
    backlog?.(1)
    // Called apart from `watch`, as by a source that wraps this one, it keeps track of this one log.
    const { budget, tracker } = shared ?? await open(
      [partition],
      { ...rulesOf(paths, name, options), ...options.follow === true && { watch: false } },
      new Map(from === undefined ? [] : [[partition, from]])
    )
    const release = tracker.use()
    try {
      await tracker.started
      if (tracker.failure !== undefined) throw tracker.failure.error
      // A followed name may have been between two files during the first scan.
      const isAwaited = !tracker.request.watch && !tracker.logs.has(rotationOf(partition)?.log ?? "")
      const log = isAwaited ? tracker.logOf(partition) : tracker.logs.get(partition)
      if (log === undefined) return
      yield* new LogReader(log, tracker, budget, reader, { backlog, fieldsRead, from, signal, suspendsAtEnd }).read()
    } finally {
      release()
    }
  }

  const failed = errorOf(name, "cannot be listed")
  return Source.make<A, Saved<P>, FileError>({
    name,
    schema: reader.schema,
    position: paths.includes(STANDARD) ? undefined : Schema.Union([logPosition(reader.position), reader.position]),
    sequential: options.sequential,
    endless: options.follow,
    together: true,
    partitions: Effect.flatMap(
      Effect.try({ try: () => rulesOf(paths, name, options), catch: failed }),
      ({ watch }) => watch ? Effect.succeed([]) : namesOf(paths)
    ),
    watch: ({ known, run }) =>
      streamOf(async function*(signal) {
        const begun = [...known].filter(([, { finished, position }]) => !finished || position !== undefined)
        const positions = new Map(begun.map(([name, { position }]) => [name, position]))
        const session = await open(paths, rulesOf(paths, name, options), positions)
        if (run !== undefined) sessions.set(run, session)
        yield* changesOf(session.tracker, signal)
      }, failed),
    ...options.follow !== true && { earliest: () => Effect.undefined },
    hasMore: (partition, _, { run }) =>
      Effect.sync(() => (run && sessions.get(run))?.tracker.logs.get(partition)?.state === "asked"),
    read: readingFields<A, FileError, never, Saved<P>>((partition, reading) =>
      streamOf((signal) => read(partition, reading, signal), errorOf(nameOf(partition), reader.failure))
    )
  })
}
