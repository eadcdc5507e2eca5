/** A sink for any format. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { promisify } from "node:util"
import { gzip } from "node:zlib"
import type { Columns } from "../../../internal/container/index.ts"
import { type Encoder, type Encoding, FileError } from "../../../internal/io/formats/index.ts"
import { concat } from "../../../internal/value/index.ts"
import * as Sink from "../../../Sink.ts"
import { atomicOutput } from "./atomicOutput.ts"
import { directOutput, type Extent, type Output, stagedOutput } from "./outputs.ts"
import { checksumAfter, errorOf, NO_CHECKSUM, STANDARD } from "./system.ts"

/** The bytes that a checkpoint covers, and what their format needs in order to add more. */
export const FileState = Schema.Struct({
  version: Schema.Literal(1),
  length: Schema.Int,
  checksum: Schema.Int,
  encoder: Schema.String
})
export type FileState = typeof FileState.Type

/** Gzip is written as a series of members, which read as one. This much text makes a member that compresses well. */
const MEMBER_BYTES = 1 << 18

/** Takes an encoder's bytes to an output, counting them. */
export class FileWriter<A> {
  private readonly encoder: Encoder<A>
  private readonly output: Output
  private readonly compresses: boolean
  private extent: Extent
  private held: Array<Uint8Array>
  private heldBytes: number = 0

  constructor(
    encoder: Encoder<A>,
    output: Output,
    compresses: boolean,
    from: FileState | undefined,
    checkpointed: boolean = true
  ) {
    this.encoder = encoder
    this.output = output
    this.compresses = compresses
    this.extent = from ?? { length: 0, checksum: checkpointed ? 0 : NO_CHECKSUM }
    this.held = from === undefined ? [encoder.header] : []
  }

  /** The bytes that have gone to the output. */
  get length(): number {
    return this.extent.length
  }

  async write(made: Uint8Array | Iterable<Uint8Array>): Promise<void> {
    for (const bytes of made instanceof Uint8Array ? [made] : made) {
      this.held.push(bytes)
      this.heldBytes += bytes.length
      if (!this.compresses || this.heldBytes >= MEMBER_BYTES) await this.drain([])
    }
  }

  async prepare(): Promise<FileState> {
    await this.drain([this.encoder.flush()])
    await this.output.seal()
    return { version: 1, length: this.extent.length, checksum: this.extent.checksum, encoder: this.encoder.state() }
  }

  async finish(): Promise<void> {
    await this.drain([this.encoder.flush(), this.encoder.footer()])
    await this.output.finish()
  }

  private async drain(more: ReadonlyArray<Uint8Array>): Promise<void> {
    const plain = concat([...this.held, ...more])
    this.held = []
    this.heldBytes = 0
    // Even an empty gzip file has a member.
    if (plain.length === 0 && !(this.compresses && this.extent.length === 0)) return
    const bytes = this.compresses ? await promisify(gzip)(plain) : plain
    await this.output.append(bytes)
    this.extent = { length: this.extent.length + bytes.length, checksum: checksumAfter(this.extent.checksum, bytes) }
  }
}

/** Refuses an option that is not a positive count. */
export const checkCount = (option: string, count: number, path: string): number => {
  if (Number.isSafeInteger(count) && count > 0) return count
  throw new FileError({
    path,
    kind: "Invalid",
    reason: `the ${option} option must be a positive integer, not ${count}`
  })
}

/** What every file sink is told. */
export interface FileSinkOptions {
  /**
   * Writes beside the file, and takes its place only when the run has ended well, so that a failed run leaves the last
   * good output. By default true for formats that are complete only at their end, and for other compressed files unless a
   * source is followed or watched.
   */
  readonly atomic?: boolean | undefined
}

/** How an encoder's bytes become a file. */
export interface Writing extends FileSinkOptions {
  readonly compresses: boolean
  /** A part of such a file is not a valid one. */
  readonly completeAtEnd: boolean
}

/** `from` is undefined where no later run will resume this one. */
const outputOf = async (path: string, from: Extent | undefined, atomic: boolean): Promise<Output> => {
  if (typeof atomic !== "boolean") {
    throw new FileError({ path, kind: "Invalid", reason: "the atomic option must be true or false" })
  }
  if (path === STANDARD) return directOutput(path)
  const replacing = atomic ? await atomicOutput(path, from) : undefined
  return replacing ?? (from === undefined ? directOutput(path) : stagedOutput(path, from))
}

/** An `Encoding` that may first have to load its library. */
export type MakeEncoder<A> = (...args: Parameters<Encoding<A>>) => Encoder<A> | Promise<Encoder<A>>

/** A step runs to its end, so that the file is never closed under it. */
export const stepOn = (path: string) => <T>(run: () => Promise<T>): Effect.Effect<T, FileError> =>
  Effect.uninterruptible(Effect.tryPromise({ try: run, catch: errorOf(path, "cannot be written") }))

export const fileSink = <A>(
  path: string,
  encoding: MakeEncoder<A>,
  writing: Writing
): Sink.Sink<A, FileError> => {
  const step = stepOn(path)
  return Sink.make<A, FileState, FileError>({
    name: path === STANDARD ? "standard output" : path,
    state: path === STANDARD ? undefined : FileState,
    rewinds: true,
    open: Effect.fnUntraced(function*({ checkpointed, endless, from }) {
      const { completeAtEnd, compresses, atomic = completeAtEnd || (compresses && endless !== true) } = writing
      const encoder = yield* step(async () => encoding(path, from?.encoder))
      const output = yield* Effect.acquireRelease(
        step(() => outputOf(path, from ?? (checkpointed ? { length: 0, checksum: 0 } : undefined), atomic)),
        (output) => Effect.promise(() => output.close())
      )
      const writer = new FileWriter(encoder, output, compresses, from, checkpointed)
      // An interruption may be the only end that such a run ever has, and what it has written is a valid file.
      const endsAtStop = atomic && writing.atomic === undefined && !completeAtEnd && endless === undefined
      let [hasRecords, hasStopped] = [from !== undefined, false]
      const write = (encode: () => Uint8Array | Iterable<Uint8Array>): Effect.Effect<void, FileError> =>
        step(async () => {
          hasRecords = true
          return writer.write(encode())
        })
      return {
        write: (records: ReadonlyArray<A>) => write(() => encoder.write(records)),
        ...encoder.writeColumns &&
          { writeColumns: (columns: Columns<A>) => write(() => encoder.writeColumns!(columns)) },
        ...endsAtStop && { stop: Effect.sync(() => void (hasStopped = hasRecords)) },
        prepare: step(() => writer.prepare()),
        commit: (state: FileState) => step(() => hasStopped ? output.finish() : output.publish(state.length)),
        finish: yield* Effect.cached(step(() => writer.finish()))
      }
    })
  })
}

/** Whether a path asks for gzip. */
export const isGzip = (path: string): boolean => /\.gz$/i.test(path)
