/**
 * A folder of files that every worker adds to. A file has a hidden name until it is complete and a checkpoint covers all of
 * it, and is then renamed. So readers see only whole files, and never a record twice. A file may stay open over many
 * checkpoints: recovery cuts it back to the length that the last one stored.
 */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import { type FileHandle, mkdir, open, readdir, rename, rm, truncate } from "node:fs/promises"
import { dirname, join, resolve } from "node:path"
import { type Encoder, FileError } from "../../../internal/io/formats/index.ts"
import * as Sink from "../../../Sink.ts"
import { nothing, sync, syncDirectory, verify } from "./outputs.ts"
import { checkCount, FileState, FileWriter, type MakeEncoder, stepOn } from "./sink.ts"
import { changed } from "./system.ts"

/** When a folder's file is completed and the next begun. */
export interface RollOptions {
  /** At about this size. 128 MiB by default. */
  readonly rollBytes?: number | undefined
  /**
   * This long after its first record, or under checkpoints at the first checkpoint from then on. One minute by default,
   * and `Infinity` for never.
   */
  readonly rollEvery?: Duration.Input | undefined
}

const FolderState = Schema.Struct({
  version: Schema.Literal(1),
  /** How many files this worker's part of the sink has completed. */
  files: Schema.Int,
  /** The next file, if it has been begun, and when that was. */
  open: Schema.optionalKey(Schema.Struct({ file: FileState, since: Schema.Number }))
})
type FolderState = typeof FolderState.Type

/** What a folder's files are. */
export interface Folder<A> extends RollOptions {
  readonly path: string
  /** With `.gz` at its end, they are compressed. */
  readonly extension: string
  readonly encoding: MakeEncoder<A>
}

interface Draft<A> {
  readonly encoder: Encoder<A>
  readonly writer: FileWriter<A>
  readonly handle: FileHandle
  readonly since: number
}

/** One worker's files. Its methods are called one at a time. */
class Series<A> {
  draft: Draft<A> | undefined = undefined
  private readonly folder: Folder<A>
  private readonly part: number
  private files: number = 0
  /** The numbers of the files that are complete and still hidden. */
  private readonly unpublished: Array<number> = []

  constructor(folder: Folder<A>, part: number) {
    this.folder = folder
    this.part = part
  }

  /** Goes on from a checkpoint. Part 0 also answers for the parts that this run does not have. */
  async restore(from: FolderState | undefined, parts: number): Promise<void> {
    const { folder: { extension, path }, part } = this
    await mkdir(path, { recursive: true })
    await syncDirectory(dirname(resolve(path)))
    const found = (await readdir(path)).flatMap((name) => {
      const match = /^(\.?)part-(\d+)-(\d+)\.(.+?)(\.pending)?$/.exec(name)
      if (match?.[4] !== extension || (match[1] === "") !== (match[5] === undefined)) return []
      const [owner, file] = [Number(match[2]), Number(match[3])]
      const isOwn = owner === part || (part === 0 && (from === undefined || owner >= parts))
      return isOwn ? [{ name, hidden: match[1] !== "", owner, file }] : []
    })
    const has = (file: number, hidden: boolean): boolean =>
      found.some((one) => one.owner === part && one.file === file && one.hidden === hidden)
    // The end of a run completes its open file after the last checkpoint.
    const hasFinished = from?.open !== undefined && !has(from.files, true) && has(from.files, false)
    const [files, begun] = hasFinished ? [from.files + 1, undefined] : [from?.files ?? 0, from?.open]
    const foreign = found.find(({ file, hidden, owner }) => !hidden && (owner !== part || file >= files))
    if (foreign !== undefined) {
      const reason = `the folder has ${foreign.name} from another run; empty it, or write to another`
      throw new FileError({ path, kind: "Invalid", reason })
    }
    this.files = files
    if (begun !== undefined) {
      if (!has(files, true)) throw changed(this.hiddenName(files), "has been removed")
      await verify(this.hiddenName(files), undefined, begun.file)
      await truncate(this.hiddenName(files), begun.file.length)
      await this.begin(begun.since, begun.file)
    }
    for (const { file, hidden, name, owner } of found) {
      if (!hidden || (owner === part && file === files && begun !== undefined)) continue
      if (owner === part && file < files) this.unpublished.push(file)
      else await rm(join(path, name), { force: true })
    }
    this.unpublished.sort((a, b) => a - b)
  }

  async begin(since: number, from?: FileState): Promise<Draft<A>> {
    const { encoding, extension } = this.folder
    const encoder = await encoding(this.nameOf(this.files), from?.encoder)
    const handle = await open(this.hiddenName(this.files), from === undefined ? "w" : "a")
    const seal = (): Promise<void> => sync(handle).then(() => syncDirectory(this.folder.path))
    const append = (bytes: Uint8Array): Promise<void> => handle.writeFile(bytes)
    const output = { append, seal, publish: nothing, finish: seal, close: nothing }
    return this.draft = {
      encoder,
      writer: new FileWriter(encoder, output, extension.endsWith(".gz"), from),
      handle,
      since
    }
  }

  async roll(): Promise<void> {
    const { draft } = this
    if (draft === undefined) return
    await draft.writer.finish()
    await draft.handle.close()
    this.draft = undefined
    this.unpublished.push(this.files++)
  }

  async prepare(): Promise<FolderState> {
    const { draft, files } = this
    return { version: 1, files, ...draft && { open: { file: await draft.writer.prepare(), since: draft.since } } }
  }

  async publish(): Promise<void> {
    if (this.unpublished.length === 0) return
    for (const file of this.unpublished.splice(0)) await rename(this.hiddenName(file), this.nameOf(file))
    await syncDirectory(this.folder.path)
  }

  /** An open file is of use only to a run that resumes this one. */
  async close(checkpointed: boolean): Promise<void> {
    await this.draft?.handle.close()
    if (!checkpointed) await rm(this.hiddenName(this.files), { force: true })
  }

  private nameOf(file: number, before: string = "", after: string = ""): string {
    const { extension, path } = this.folder
    const numbers = `${String(this.part).padStart(3, "0")}-${String(file).padStart(6, "0")}`
    return join(path, `${before}part-${numbers}.${extension}${after}`)
  }

  private hiddenName(file: number): string {
    return this.nameOf(file, ".", ".pending")
  }
}

const rollMillisOf = ({ path, rollEvery = "1 minute" }: Folder<never>): number => {
  const millis = Option.match(Duration.fromInput(rollEvery), { onNone: () => NaN, onSome: Duration.toMillis })
  if (millis > 0) return millis
  throw new FileError({ path, kind: "Invalid", reason: "the rollEvery option must be a positive duration" })
}

const openPart = Effect.fnUntraced(function*<A>(
  folder: Folder<A>,
  part: number,
  parts: number,
  { checkpointed, from }: Sink.OpenOptions<FolderState>
): Effect.fn.Return<Sink.Writer<A, FileError, FolderState>, FileError, Scope.Scope> {
  const { encoding, path, rollBytes = 2 ** 27 } = folder
  const [clock, turns, series] = [yield* Clock.Clock, Semaphore.makeUnsafe(1), new Series(folder, part)]
  // What goes wrong on the timer's fiber fails the next step, as does any earlier step.
  let failure: FileError | undefined = undefined
  const step = <T>(run: () => Promise<T>): Effect.Effect<T, FileError> =>
    turns.withPermit(
      Effect.suspend(() =>
        failure
          ? Effect.fail(failure)
          : Effect.tapError(stepOn(path)(run), (error) => Effect.sync(() => failure = error))
      )
    )
  const rollMillis = yield* step(async () => checkCount("rollBytes", rollBytes, path) && rollMillisOf(folder))
  const takesColumns = (yield* step(async () => encoding(path, undefined))).writeColumns !== undefined
  yield* Effect.addFinalizer(() => Effect.promise(() => series.close(checkpointed)))
  yield* step(() => series.restore(from, parts))

  const millisLeft = (): number =>
    rollMillis + (series.draft ? series.draft.since - clock.currentTimeMillisUnsafe() : 0)
  const roll = (): Promise<void> => series.roll().then(checkpointed ? nothing : () => series.publish())
  const write = (encode: (encoder: Encoder<A>) => Uint8Array | Iterable<Uint8Array>): Effect.Effect<void, FileError> =>
    step(async () => {
      const { encoder, writer } = series.draft ?? await series.begin(clock.currentTimeMillisUnsafe())
      await writer.write(encode(encoder))
      if (writer.length >= rollBytes) await roll()
    })
  const rollIfDue = step(async () => millisLeft() <= 0 ? roll() : undefined)
  if (!checkpointed && rollMillis < Infinity) {
    yield* Effect.forkScoped(
      Effect.forever(Effect.andThen(Effect.suspend(() => Effect.sleep(millisLeft())), rollIfDue))
    )
  }
  return {
    write: (records) => records.length === 0 ? Effect.void : write((encoder) => encoder.write(records)),
    ...takesColumns && { writeColumns: (columns) => write((encoder) => encoder.writeColumns!(columns)) },
    prepare: Effect.andThen(rollIfDue, step(() => series.prepare())),
    commit: () => step(() => series.publish()),
    stop: step(roll),
    finish: step(() => series.roll().then(() => series.publish()))
  }
})

export const folderSink = <A>(folder: Folder<A>): Sink.Sink<A, FileError> =>
  Sink.perWorker(
    folder.path,
    (part, parts) =>
      Sink.make<A, FolderState, FileError>({
        name: folder.path,
        state: FolderState,
        open: (options) => openPart(folder, part, parts, options)
      })
  )
