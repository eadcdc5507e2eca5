import { Effect, Schema } from "effect"
import { Stream } from "effect-dataflow"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as Parquet from "effect-dataflow/node/Parquet"
import { expect, it } from "vitest"
import { everywhere } from "../../support/deployments.ts"
import { fixture } from "./support.ts"

const Row = Schema.Struct({ id: Schema.Int, kind: Schema.String, ratio: Schema.Number, small: Schema.Int })

it.each(["snappy.parquet", "lz4.arrow"])(
  "refuses the same rows of %s when their bad column is not read",
  (name) =>
    everywhere(() =>
      Effect.gen(function*() {
        const rows = Stream.fromSource((name.endsWith("arrow") ? ArrowFiles : Parquet).source(fixture(name), Row))
        const selected = Stream.unpin(Stream.select(rows, [{ select: "id" }]))
        const ids = yield* Stream.runCollect(Stream.concat(selected, Stream.drain(rows.rejected)))
        expect(ids.map(([id]) => Number(id) + 50).sort((a, b) => a - b))
          .toEqual(Array.from({ length: 100 }, (_, i) => i).filter((i) => i % 3 !== 0))
      })
    )
)

it("gives the columns that are read beside those that are skipped", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const Sound = Schema.Struct({ ...Row.fields, small: Schema.Option(Schema.Int) })
      const rows = Stream.fromSource(Parquet.source(fixture("snappy.parquet"), Sound))
      const found = yield* Stream.runCollect(
        Stream.unpin(Stream.select(rows, [{ select: "ratio" }, { select: "kind" }]))
      )
      expect(found.toSorted((a, b) => Number(a[0]) - Number(b[0])))
        .toEqual(Array.from({ length: 100 }, (_, i) => [i / 4, "ab"[i % 2]]))
    })
  ))
