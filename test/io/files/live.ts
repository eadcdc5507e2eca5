import { Effect, Fiber, Schema, Stream as EffectStream } from "effect"
import { type Source, Stream } from "effect-dataflow"
import type * as Files from "effect-dataflow/node/Files"
import { readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { gzipSync } from "node:zlib"
import { recordsOf } from "./support.ts"

export const A = Schema.Struct({ a: Schema.Int })

export const lines = (...values: Array<number>) => values.map((a) => `{"a":${a}}\n`).join("")

export const range = (from: number, to: number) => Array.from({ length: to - from }, (_, i) => from + i)

export const compress = (from: string, to = `${from}.gz`) => {
  const { atime, mtime } = statSync(from)
  writeFileSync(to, gzipSync(readFileSync(from)))
  utimesSync(to, atime, mtime)
  rmSync(from)
}

export const until = async (isMet: () => boolean, describe: () => unknown = () => "", every = 3, most = 20_000) => {
  for (const deadline = Date.now() + most; !isMet(); await sleep(every)) {
    if (Date.now() > deadline) throw new Error(`gave up waiting: ${JSON.stringify(describe())?.slice(0, 2000)}`)
  }
}

/** Runs a source as a dataflow, and gathers what comes out. */
export const running = <R>(source: Source.Source<R, Files.FileError>) => {
  const out = { records: [] as Array<R>, notes: [] as Array<string>, error: undefined as string | undefined }
  const all = Stream.fromSource(source)
  const notes = Stream.concat(
    Stream.map(all.rejected, (one) => one.message),
    Stream.map(all.missed, (one) => one.reason)
  )
  const fiber = all.pipe(
    Stream.concat(notes.pipe(Stream.inspect((note) => out.notes.push(note)), Stream.drain)),
    Stream.runForEach((record) => Effect.sync(() => out.records.push(record))),
    Effect.catch((error) => Effect.sync(() => out.error = error.message)),
    Effect.runFork
  )
  return Object.assign(out, {
    has: (count: number) => until(() => out.records.length >= count || out.error !== undefined, () => out),
    stop: () => Effect.runPromise(Fiber.interrupt(fiber))
  })
}

/** Reads one partition until it has given the value `last`. `onChunk` holds the reader up while it runs. */
export const readUpTo = async (
  source: Source.Source<typeof A.Type, Files.FileError>,
  partition: string,
  last: number,
  from?: unknown,
  onChunk: (index: number) => unknown = () => {}
) => {
  let index = 0
  const chunks = await source.read(partition, { from }).pipe(
    EffectStream.tap(() => Effect.promise(async () => onChunk(index++))),
    EffectStream.takeUntil((chunk) => recordsOf(chunk).some(({ a }) => a === last)),
    EffectStream.runCollect,
    Effect.runPromise
  )
  return {
    chunks,
    values: chunks.flatMap(recordsOf).map(({ a }) => a),
    notes: chunks.flatMap((chunk) => [...chunk.missed ?? [], ...chunk.rejected ?? []]).map(({ reason }) => reason),
    position: JSON.parse(JSON.stringify(chunks.at(-1)!.position))
  }
}
