import { Effect, Schema } from "effect"
import * as Files from "effect-dataflow/node/Files"
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { expect, it } from "vitest"
import { failure, scratch } from "./support.ts"

const { path } = scratch()

it.each([undefined, "a\n", "someone else's"])("changes nothing when it cannot resume a file of %j", async (content) => {
  const at = path()
  const open = (from: unknown) => Files.csvSink(at, Schema.Struct({ a: Schema.Int })).open({ from, checkpointed: true })
  const state = await Effect.runPromise(Effect.scoped(Effect.gen(function*() {
    const writer = yield* open(undefined)
    yield* writer.write([{ a: 1 }])
    yield* writer.commit(yield* writer.prepare)
    yield* writer.write([{ a: 2 }])
    return yield* writer.prepare
  })))
  const resume = () => Effect.runPromise(Effect.scoped(Effect.flatMap(open(state), (writer) => writer.commit(state))))

  if (content === undefined) rmSync(at)
  else writeFileSync(at, content)
  expect(await failure(resume())).toMatch(/^Changed/)
  expect(existsSync(at) ? readFileSync(at, "utf8") : undefined).toBe(content)

  writeFileSync(at, "a\n1\n")
  await resume()
  expect(readFileSync(at, "utf8")).toBe("a\n1\n2\n")
})
