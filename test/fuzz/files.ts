/** What the targets that read whole files share. */
import { Schema, Stream } from "effect"
import type { Source } from "effect-dataflow"
import type { FileError } from "effect-dataflow/node/Files"
import { ok } from "node:assert"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { workerData } from "node:worker_threads"
import { recordsOf } from "../io/files/support.ts"
import { judgeEffect } from "./target.ts"

/** Without a checksum a changed value cannot be told from a true one, but every record must fit its Schema. */
export const readFile = <A>(
  name: string,
  bytes: Uint8Array,
  open: (path: string) => Source.Source<A, FileError>,
  check: (records: Array<A>) => void = () => {}
) => {
  const path = join(workerData.folder, name)
  writeFileSync(path, bytes)
  const source = open(path)
  const chunks = Stream.flatMap(
    Stream.fromIterableEffect(source.partitions),
    (part) => source.read(part, { from: undefined })
  )
  return judgeEffect(["FileError"], Stream.runCollect(Stream.map(chunks, recordsOf)), (batches) => {
    ok(batches.flat().every(Schema.is(source.schema!)), "a record does not fit its Schema")
    check(batches.flat())
  })
}

const { Array: List, BigDecimal, Int, NullOr, Record, String: Text, Struct } = Schema

/** Some of the columns that make-typed.py writes. */
export const Typed = Struct({
  id: Int,
  prices: Record(Text, NullOr(BigDecimal)),
  list: NullOr(List(NullOr(Text))),
  times: Record(Text, Schema.Date),
  fine: Struct({ p: BigDecimal })
})
