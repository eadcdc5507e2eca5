/** More than a string, a Parquet page or a small heap can hold, in one batch. It needs no server, only time. */
import { Effect, Schema } from "effect"
import { Stream } from "effect-dataflow"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import { rmSync } from "node:fs"
import { expect, it } from "vitest"
import { scratch } from "../io/files/support.ts"

const { path } = scratch()
const Page = Schema.Struct({ id: Schema.Int, body: Schema.String })
const ids = Array.from({ length: 1100 }, (_, id) => id)
const bodyOf = (id: number) => `page ${id}.`.padEnd(600_000, "lorem ipsum ")

it.each(
  [
    ["ndjson.gz", Files.ndjsonSink, Files.ndjson],
    ["parquet", Parquet.sink, Parquet.source],
    ["arrow", ArrowFiles.sink, ArrowFiles.source]
  ] as const
)("writes 1,100 records of 600 KB as %s", async (name, sink, source) => {
  const at = path(`pages.${name}`)
  const pages = Stream.map(Stream.fromIterable(ids, { schema: Schema.Int }), (id) => ({ id, body: bodyOf(id) }), {
    schema: Page
  })
  await Effect.runPromise(Stream.runInto(pages, sink(at, Page)))
  const intact = Stream.fromSource(source(at, Page)).pipe(
    Stream.map(({ body, id }) => body === bodyOf(id) ? id : -1, { schema: Schema.Int })
  )
  expect(await Effect.runPromise(Stream.runCollect(intact))).toEqual(ids)
  rmSync(at)
})
