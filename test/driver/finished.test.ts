import { Effect, Schema } from "effect"
import { Checkpoint, Job, Stream, Worker } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { describe, expect, it, onTestFinished } from "vitest"
import { containers } from "../support/deployments.ts"
import { makeDisk, silently, survives } from "./support.ts"

const Row = Schema.Struct({ n: Schema.Int })
const mismatch = (words: string) => ({
  _tag: "CheckpointError",
  kind: "Mismatch",
  reason: expect.stringContaining(words)
})

describe.each(Object.keys(containers).flatMap((name) => [[name, 1], [name, 3]] as const))(
  "%s on %i",
  (name, workers) => {
    const attempt = (program: Effect.Effect<unknown, unknown>, store: Checkpoint.Store) =>
      program.pipe(
        Effect.provide([Checkpoint.layer(store), containers[name as "array"], Worker.layerFibers(workers), silently]),
        Effect.match({ onFailure: (error) => error, onSuccess: () => undefined }),
        Effect.runPromise
      )

    it("a finished job names a file that is new or has grown, and leaves its output and checkpoint alone", async () => {
      const folder = mkdtempSync(join(tmpdir(), "finished-"))
      onTestFinished(() => rmSync(folder, { recursive: true }))
      const [a, b, c, out] = ["a.csv", "b.csv", "c.csv", "out.ndjson"].map((file) => join(folder, file))
      const store = Checkpoint.memoryStore()
      const run = () =>
        attempt(
          Stream.runInto(Stream.fromSource(Files.csv(join(folder, "*.csv"), Row)), Files.ndjsonSink(out, Row)),
          store
        )
      writeFileSync(a, "n\n1\n")
      writeFileSync(c, "n\n2\n")
      expect([await run(), await run()]).toEqual([undefined, undefined])
      const output = readFileSync(out, "utf8")

      writeFileSync(b, "n\n3\n")
      expect(await run()).toMatchObject(mismatch(`"${b}" is new`))
      rmSync(b)
      appendFileSync(c, "4\n")
      expect(await run()).toMatchObject(mismatch(`"${c}" has grown`))
      rmSync(c)
      expect(await run()).toBeUndefined()
      expect([readFileSync(out, "utf8"), output.split("\n").length]).toEqual([output, 3])
    })

    it("a run without checkpoints refuses to replace a file that it would read last", async () => {
      const folder = mkdtempSync(join(tmpdir(), "replaced-"))
      onTestFinished(() => rmSync(folder, { recursive: true }))
      const paths = Array.from({ length: 9 }, (_, i) => join(folder, `${i}.ndjson`))
      for (const path of paths) writeFileSync(path, `{"n":1}\n`)
      const copy = Stream.runInto(
        Stream.fromSource(Files.ndjson(paths, Row, { sequential: true })),
        Files.ndjsonSink(paths[8], Row)
      )
      const error = await Effect.runPromise(Effect.flip(Effect.provide(copy, Worker.layerFibers(workers))))
      expect([error.message, readFileSync(paths[8], "utf8")]).toEqual([
        expect.stringContaining("both an input"),
        `{"n":1}\n`
      ])
    })

    it("jobs keep their identity through more operators, and when they are combined", async () => {
      const upTo = Job.make("upTo", {
        args: Schema.Struct({ last: Schema.Int }),
        dataflow: ({ last }) => Stream.fromIterable([1, 2, 3, 4].filter((n) => n <= last), { schema: Schema.Int })
      })
      const disk = makeDisk<number>()
      const run = (left: number, right: number) => {
        const stream = Stream.concat(
          Stream.map(upTo({ last: left }), (n) => -n, { schema: Schema.Int }),
          upTo({ last: right })
        )
        return attempt(survives(Stream.runInto(stream, disk.sink)), disk.store)
      }
      disk.crashAfter(4)
      await run(1, 2)
      disk.crashAfter(Infinity)
      expect(await run(3, 2)).toMatchObject(mismatch(`"upTo" (last)`))
      expect(await run(1, 3)).toMatchObject(mismatch(`"upTo" (last)`))
      expect([await run(1, 2), disk.published.sort((a, b) => a - b)]).toEqual([undefined, [-1, 1, 2]])
    })
  }
)
