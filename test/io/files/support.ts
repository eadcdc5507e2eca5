import { Effect, Stream } from "effect"
import { Columnar, type Sink, type Source } from "effect-dataflow"
import type { FileError } from "effect-dataflow/node/Files"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll } from "vitest"

export const fixture = (name: string) => join(import.meta.dirname, "../../fixtures/files", name)

/** A folder that lasts for one test file. */
export const scratch = () => {
  const folder = mkdtempSync(join(tmpdir(), "dataflow-files-"))
  afterAll(() => rmSync(folder, { recursive: true }))
  let count = 0
  const path = (name = `file-${count++}`) => join(folder, name)
  const file = (content: string | Uint8Array, name?: string) => {
    const at = path(name)
    writeFileSync(at, content)
    return at
  }
  return { folder, path, file }
}

export const recordsOf = <A>(chunk: Source.Chunk<A, unknown>) =>
  "records" in chunk ? chunk.records : Columnar.toRecords(chunk.columns)

export const chunksOf = <A>(source: Source.Source<A, FileError>, partition: string, from?: unknown) =>
  Effect.runPromise(Stream.runCollect(source.read(partition, { from })))

/** Every partition in turn. A rejected row is shown as `line: field: reason`. */
export const read = async <A>(source: Source.Source<A, FileError>) => {
  const chunks: Array<Source.Chunk<A, unknown>> = []
  for (const partition of await Effect.runPromise(source.partitions)) chunks.push(...await chunksOf(source, partition))
  const errors = chunks.flatMap((chunk) => chunk.rejected ?? [])
  return {
    records: chunks.flatMap(recordsOf),
    rejected: errors.map((error) => error.message.slice(error.source.length + 1))
  }
}

/** The error that reading ends with, as `Kind: reason`. */
export const failure = (reading: Promise<unknown>) =>
  reading.then(() => "no error", (error: FileError) => `${error.kind}: ${error.reason}`)

export const write = <A>(sink: Sink.Sink<A, FileError>, ...batches: Array<ReadonlyArray<A>>) =>
  Effect.runPromise(Effect.scoped(Effect.gen(function*() {
    const writer = yield* sink.open({ from: undefined, checkpointed: false })
    for (const batch of batches) yield* writer.write(batch)
    yield* writer.commit(yield* writer.prepare)
    yield* writer.finish
  })))
