/**
 * Feeds a text format its bytes.
 *
 * A position holds a checksum of all that comes before it, so resuming reads the file from its start again, without
 * decoding. That is the only way to know that it is unchanged, and it serves gzip and every encoding alike.
 */
import * as Schema from "effect/Schema"
import {
  CR,
  type Decode,
  HEAD_BYTES,
  type HeadEnd,
  LF,
  Progress,
  type ReadOptions,
  type TextFormat
} from "../../../internal/io/formats/index.ts"
import type { Chunk } from "../../../Source.ts"
import type { Bytes } from "./bytes.ts"
import { changed, checksumAfter, NO_CHECKSUM } from "./system.ts"

/** `offset` counts the text as UTF-8. `head` is how much of it settled the spellings, which must not change midway. */
export const TextPosition = Schema.Struct({
  version: Schema.Literal(1),
  offset: Schema.Int,
  line: Schema.Int,
  state: Schema.Int,
  head: Schema.Int,
  checksum: Schema.Int,
  stamp: Schema.optionalKey(Schema.String)
})
export type TextPosition = typeof TextPosition.Type

/** How long the head of a pipe is waited for, from its first bytes, before it is taken as it is. */
const IDLE_MILLIS = 250

/** What to expect of bytes that are not all there yet. */
export interface Pace {
  /** They may keep a reader waiting, without a word. */
  readonly live: boolean
  /** Whether the chunks so far are all that there is for now. */
  readonly isDry?: (() => boolean) | undefined
}

/** Bytes that have been read and not yet decoded. */
class Input {
  held: Uint8Array = new Uint8Array(0)
  ended: boolean = false
  private buffer: Uint8Array = new Uint8Array(0)
  private readonly bytes: Bytes
  private pending: Promise<IteratorResult<Uint8Array, void>> | undefined = undefined

  constructor(bytes: Bytes) {
    this.bytes = bytes
  }

  get waiting(): boolean {
    return this.pending !== undefined
  }

  /** Adds the next bytes to those held. With `patience`, false if none came in that many milliseconds. */
  async pull(patience?: number): Promise<boolean> {
    const pending = this.pending ??= this.bytes.next()
    let timer: NodeJS.Timeout | undefined
    const idle = patience === undefined
      ? []
      : [new Promise<undefined>((resolve) => timer = setTimeout(resolve, patience, undefined))]
    const next = await Promise.race([pending, ...idle]).finally(() => clearTimeout(timer))
    if (next === undefined) return false
    this.pending = undefined
    if (next.done === true) this.ended = true
    else this.append(next.value)
    return true
  }

  /** One buffer serves throughout, since new ones cost page faults and collections. */
  private append(more: Uint8Array): void {
    const { held } = this
    const length = held.length + more.length
    if (length > this.buffer.length) this.buffer = new Uint8Array(length + (length >> 3))
    if (held.buffer !== this.buffer.buffer || held.byteOffset > 0) this.buffer.set(held)
    this.buffer.set(more, held.length)
    this.held = this.buffer.subarray(0, length)
  }
}

interface Opened<A> {
  readonly decode: Decode<A>
  readonly head: number
}

const start = async <A>(
  input: Input,
  format: TextFormat<A>,
  progress: Progress<A>,
  { isDry, live }: Pace
): Promise<Opened<A>> => {
  for (;;) {
    await input.pull()
    const deadline = performance.now() + IDLE_MILLIS
    let idle = !input.ended && isDry?.() === true
    while (!idle && !input.ended && input.held.length <= HEAD_BYTES) {
      idle = !await input.pull(live ? Math.max(1, deadline - performance.now()) : undefined) ||
        (!input.ended && isDry?.() === true)
    }
    const head = input.held.subarray(0, HEAD_BYTES)
    if (idle && head.length === 0) continue
    const decode = format.open(head, idle ? "idle" : input.ended ? "final" : "cut", progress)
    if (decode !== undefined) return { decode, head: head.length }
  }
}

const resume = async <A>(
  input: Input,
  format: TextFormat<A>,
  progress: Progress<A>,
  from: TextPosition,
  live: boolean
): Promise<Opened<A>> => {
  const { path } = progress
  while (!input.ended && input.held.length < from.head + (live ? 0 : 1)) await input.pull()
  const head = input.held.slice(0, from.head)
  const end: HeadEnd = input.ended ? "final" : "cut"
  let checksum = from.checksum === NO_CHECKSUM ? NO_CHECKSUM : 0
  let last = LF
  for (let left = from.offset; left > 0;) {
    if (input.held.length === 0 && input.ended) throw changed(path, "has been shortened")
    if (input.held.length === 0) await input.pull()
    const passed = input.held.subarray(0, left)
    checksum = checksumAfter(checksum, passed)
    last = passed.at(-1) ?? last
    left -= passed.length
    input.held = input.held.subarray(passed.length)
  }
  if (head.length < from.head) throw changed(path, "has been shortened")
  if (checksum !== from.checksum) throw changed(path)
  const decode = format.open(head, end, progress) as Decode<A>
  Object.assign(progress, { at: 0, line: from.line, state: from.state })
  if (format.lines && last !== LF && last !== CR) {
    // The last line had no end. More may follow it only on a new line.
    while (!input.ended && input.held.length === 0) await input.pull()
    if (input.held.length > 0 && input.held[0] !== LF && input.held[0] !== CR) throw changed(path)
    if (input.held.length > 0) progress.line--
  }
  return { decode, head: from.head }
}

/** The records of some UTF-8. */
export async function* readText<A>(
  bytes: Bytes,
  format: TextFormat<A>,
  path: string,
  options: ReadOptions & Pace & { readonly forgets?: boolean | undefined },
  from: TextPosition | undefined
): AsyncGenerator<Chunk<A, TextPosition>> {
  const input = new Input(bytes)
  const progress = new Progress<A>(path, options)
  try {
    const { decode, head } = await (from === undefined
      ? start(input, format, progress, options)
      : resume(input, format, progress, from, options.live))
    for (
      let offset = from?.offset ?? 0, checksum = from?.checksum ?? (options.forgets ? NO_CHECKSUM : 0);;
      await input.pull()
    ) {
      let fault: { readonly error: unknown } | undefined
      try {
        decode(input.held, input.ended, progress)
      } catch (error) {
        // The records before a fault are given first, wherever the chunks happen to end.
        fault = { error }
      }
      const { at, line, records, rejected, state } = progress
      offset += at
      checksum = checksumAfter(checksum, input.held.subarray(0, at))
      input.held = input.held.subarray(at)
      Object.assign(progress, { at: 0, rejected: [] })
      if (records.length + rejected.length > 0) {
        const position = { version: 1, offset, line, state, head, checksum } as const
        const { lines, ...content } = records.take()
        yield { ...content, rejected, position, locate: (index) => ({ source: path, line: lines[index] }) }
      }
      if (fault !== undefined) throw fault.error
      if (input.ended) return
    }
  } finally {
    // A read that is still waiting ends only when its signal aborts, which is after this has ended.
    const closed = bytes.return()
    if (input.waiting) closed.catch(() => {})
    else await closed
  }
}
