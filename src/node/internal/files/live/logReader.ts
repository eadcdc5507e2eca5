/** Reads a log: whichever of its files has something new, the oldest first. */
import { splitChunk } from "../../../../internal/io/source/index.ts"
import type { Chunk } from "../../../../Source.ts"
import type { FileReader, Reading } from "../reader.ts"
import { checkNotDoomed } from "../replace.ts"
import { codeOf, errorOf } from "../system.ts"
import type { Log } from "./log.ts"
import { isBeside } from "./names.ts"
import { changedPosition } from "./positions.ts"
import type { LogPosition, TrackedFile } from "./trackedFile.ts"
import { isOfLog, type Saved, type Tracker } from "./tracker.ts"
import { type Halt, Visit } from "./visit.ts"

/** How many logs may be in the middle of a step, and how many may keep a file open between steps. */
const STEPPING = 32
const HOLDING = 128
/** Beyond those, a file this short is read from its start again when it grows, and so needs no memory meanwhile. */
const SHORT_BYTES = 1 << 18

/** What the readers of one source's logs share. No turn is kept while a chunk waits, so none can starve another. */
export class Budget {
  readonly holders: Set<object> = new Set()
  private free: number = STEPPING
  private readonly waiting: Set<() => void> = new Set()

  async inTurn<B>(step: () => Promise<B>): Promise<B> {
    if (this.free > 0) this.free--
    else await new Promise<void>((resolve) => this.waiting.add(resolve))
    try {
      return await step()
    } finally {
      const [next] = this.waiting
      if (this.waiting.delete(next)) next()
      else this.free++
    }
  }
}

export interface LogReading<P> extends Pick<Reading<P>, "signal" | "fieldsRead"> {
  readonly from: Saved<P>
  readonly backlog: ((bytes: number) => void) | undefined
  /** It ends with what is there, and does not wait for more. */
  readonly suspendsAtEnd: boolean
}

interface Step<A, P> {
  readonly chunks: Array<Chunk<A, P>>
  /** The copy that was read, and its stamp then. */
  readonly id: string
  stamp: string
  halt?: Halt
  fault?: { readonly error: unknown }
}

type LogChunk<A, P> = Chunk<A, LogPosition<P>>

const sizeOf = (chunk: Chunk<unknown, unknown>): number => ("records" in chunk ? chunk.records : chunk.columns).length

export class LogReader<A, P> {
  private readonly log: Log<P>
  private readonly tracker: Tracker<P>
  private readonly budget: Budget
  private readonly reader: FileReader<A, P>
  private readonly reading: LogReading<P>
  private readonly visits: Map<TrackedFile<P>, Visit<A, P>> = new Map()
  private hasGivenRecords: boolean = false
  /** What was left in the log's other files, when it came to this one in that revision. */
  private others: { readonly file: TrackedFile<P>; readonly revision: number; readonly bytes: number } | undefined =
    undefined

  constructor(log: Log<P>, tracker: Tracker<P>, budget: Budget, reader: FileReader<A, P>, reading: LogReading<P>) {
    this.log = log
    this.tracker = tracker
    this.budget = budget
    this.reader = reader
    this.reading = reading
  }

  async *read(): AsyncGenerator<LogChunk<A, P>> {
    const { log, reading: { backlog, from, signal, suspendsAtEnd }, tracker } = this
    const wake = (): void => log.wake?.()
    signal.addEventListener("abort", wake)
    log.state = "read"
    this.rewind()
    if (log.lastRead !== undefined && log.lastRead.from === from) log.gaps.unshift(...log.lastRead.gaps)
    log.lastRead = { from, gaps: [] }
    let isComplete = false
    try {
      while (!isComplete) {
        if (tracker.failure !== undefined) throw tracker.failure.error
        signal.throwIfAborted()
        for (const file of this.visits.keys()) if (file.fate === "gone") await this.leave(file)
        const file = log.next()
        backlog?.(this.backlog(file))
        if (file !== undefined) yield* this.advance(file)
        else if (log.isDirty || log.gaps.length > 0) yield { records: [], ...this.news() }
        else if (this.isOver() || (suspendsAtEnd && !log.files.some(({ isMissing }) => isMissing))) isComplete = true
        else await this.wait()
      }
    } finally {
      signal.removeEventListener("abort", wake)
      for (const file of this.visits.keys()) await this.leave(file)
      // The run may only have wanted a look at the first record, and will then read it all again.
      if (!isComplete) this.rewind()
      if (log.lastRead?.gaps.length === 0) log.lastRead = undefined
      log.state = "unread"
    }
  }

  private rewind(): void {
    const { log, reading: { from } } = this
    const saved = new Map(isOfLog(from) ? from.files.map((file) => [file.serial, file]) : [])
    for (const file of log.files) file.rewind(saved.get(file.serial))
    const only = isOfLog(from) ? undefined : log.files.find(({ origin }) => origin === log.name)
    if (only !== undefined) only.at = from as P | undefined
    log.review()
  }

  /** During a scan, the successor of a followed file may be just about to be found. */
  private isOver(): boolean {
    const { isScanning, request: { follow, watch } } = this.tracker
    return watch && this.log.isDone && !(follow && isScanning)
  }

  /** The files are summed only once in a revision, or a log of many would take quadratic time. */
  private backlog(next: TrackedFile<P> | undefined): number {
    const { log: { files, revision }, others } = this
    const left = (file: TrackedFile<P>): number =>
      file.isDone || file.drained === file.stamp ? 0 : Math.max(1, file.size - (this.visits.get(file)?.offset ?? 0))
    const all = next !== undefined && others?.revision === revision
      ? Math.max(left(next), others.bytes + left(others.file))
      : files.reduce((sum, file) => sum + left(file), 0)
    this.others = next && { file: next, revision, bytes: all - left(next) }
    return all
  }

  private wait(): Promise<void> {
    const { log, reading: { signal, suspendsAtEnd }, tracker } = this
    return new Promise((resolve) => {
      log.wake = () => {
        const hasNews = log.isDirty || log.gaps.length > 0 || log.next() !== undefined || this.isOver()
        if (!(hasNews || suspendsAtEnd || signal.aborted || tracker.failure !== undefined)) return
        log.wake = undefined
        resolve()
      }
      if (signal.aborted) log.wake()
    })
  }

  private news(): Pick<LogChunk<A, P>, "position" | "missed"> {
    const { log } = this
    const missed = log.gaps.splice(0)
    if (!this.hasGivenRecords) log.lastRead?.gaps.push(...missed)
    log.isDirty = false
    return { position: log.position, missed }
  }

  /** A file's progress moves only as its chunks are given, so that each position says exactly what precedes it. */
  private async *advance(file: TrackedFile<P>): AsyncGenerator<LogChunk<A, P>> {
    const step = await this.budget.inTurn(() => this.step(file))
    const { chunks, fault } = step
    for (const whole of chunks) {
      const before = file.save()
      const given = Math.min(file.ahead, sizeOf(whole))
      const chunk = given === 0 ? whole : splitChunk(this.reader.schema, whole, given)[1]
      file.at = whole.position
      file.ahead -= given
      if (whole === chunks.at(-1)) this.conclude(file, step)
      this.log.moved(file)
      const news = this.news()
      this.hasGivenRecords ||= sizeOf(chunk) > 0
      const positionAt = (count: number): LogPosition<P> =>
        changedPosition(news.position, [{ ...before, ahead: given + count, closed: null }])
      yield { ...chunk, ...news, positionAt }
    }
    if (chunks.length === 0) this.conclude(file, step)
    if (fault !== undefined) throw errorOf(file.path, this.reader.failure)(fault.error)
  }

  private conclude(file: TrackedFile<P>, { halt, id, stamp }: Step<A, P>): void {
    const { log } = this
    if (halt === "cut") log.report(file, "the file was truncated in the middle of a line, which is left out")
    if (halt === "end" || halt === "cut") {
      file.closed = file.drained = stamp
      log.isDirty = true
      log.moved(file)
    }
    if (file.fate === "gone") return
    if (file.leftAt !== undefined && !file.isHeld) log.lose(file, "removed")
    else if (halt === "moved" && id === file.id) file.isMissing = true
  }

  /** Reads a chunk and looks past it, so that a short file is done with before its records wait for room. */
  private async step(file: TrackedFile<P>): Promise<Step<A, P>> {
    const { holders } = this.budget
    const step: Step<A, P> = { chunks: [], id: file.id, stamp: file.stamp }
    this.reading.signal.throwIfAborted()
    if (file.isDone || file.isMissing) return step
    if (file.print.length === 0 && !(file.isGzip && this.log.isSettled(file))) {
      file.drained = file.stamp
      return { ...step, halt: this.log.isSettled(file) ? "end" : "dry" }
    }
    try {
      if (this.visits.has(file) && this.visits.get(file)!.id !== file.id) await this.leave(file)
      const visit = this.visits.get(file) ?? await this.enter(file)
      while (step.halt === undefined && step.chunks.length < 2) {
        const next = await visit.next()
        if (typeof next === "string") step.halt = next
        else step.chunks.push(next)
      }
      step.stamp = visit.stamp
      if (holders.size < HOLDING) holders.add(visit)
      const isDispensable = this.reader.unit === "file" || (!holders.has(visit) && file.length < SHORT_BYTES)
      if (step.halt !== undefined && (step.halt !== "dry" || isDispensable)) await this.leave(file)
      else if (!holders.has(visit)) await visit.release()
    } catch (error) {
      if (codeOf(error) === "ENOENT") step.halt = "moved"
      else step.fault = { error }
    }
    return step
  }

  private async enter(file: TrackedFile<P>): Promise<Visit<A, P>> {
    const { log, reader, reading: { fieldsRead, signal } } = this
    await checkNotDoomed(file.path)
    // The names of its folders may hold fields, which stay the same wherever the file is moved.
    const name = isBeside(file.path, log.name) ? file.path : file.origin
    const visit = new Visit(file, reader, { name, fieldsRead, signal }, () => log.isSettled(file))
    this.visits.set(file, visit)
    return visit
  }

  private async leave(file: TrackedFile<P>): Promise<void> {
    const visit = this.visits.get(file)!
    this.visits.delete(file)
    this.budget.holders.delete(visit)
    await visit.close()
  }
}
