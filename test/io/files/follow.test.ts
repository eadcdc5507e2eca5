import { Effect, Fiber, Logger, Schema } from "effect"
import { Stream } from "effect-dataflow"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Files from "effect-dataflow/node/Files"
import * as Fs from "node:fs"
import { dirname } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { gzipSync } from "node:zlib"
import { describe, it } from "vitest"
import { A, compress, lines, range, readUpTo, running, until } from "./live.ts"
import { failure, fixture, read, scratch, write } from "./support.ts"

const { path } = scratch()
const options = { follow: true, settle: 40 }

/** A log in a folder of its own. */
const logOf = (content: string | Uint8Array) => {
  const at = `${path()}/app.log`
  Fs.mkdirSync(`${dirname(at)}/old`, { recursive: true })
  Fs.writeFileSync(at, content)
  return at
}

const copyTruncate = (at: string, to: string) => {
  Fs.copyFileSync(at, to)
  Fs.truncateSync(at)
}

/** Ways to rotate a log. */
const rotations: Record<string, (at: string) => void> = {
  "renamed": (at) => Fs.renameSync(at, `${at}.1`),
  "renamed to anything": (at) => Fs.renameSync(at, `${dirname(at)}/yesterday`),
  "moved to a folder": (at) => Fs.renameSync(at, `${dirname(at)}/old/app.log.1`),
  "copied and truncated": (at) => copyTruncate(at, `${at}-20010131`),
  "copied, truncated and compressed": (at) => (copyTruncate(at, `${at}.1`), compress(`${at}.1`)),
  "compressed": (at) => compress(at, `${dirname(at)}/app-2001-01-31.log.gz`)
}

describe.concurrent.each(Object.entries(rotations))("a log that is %s", (_, rotate) => {
  const change = (at: string) => {
    Fs.appendFileSync(at, "2\n")
    rotate(at)
    Fs.writeFileSync(at, "a\n3\n4\n5\n")
  }

  it("gives the old file's last lines, then the new file", async ({ expect }) => {
    const at = logOf("a\n1\n")
    const result = await readUpTo(Files.csv(at, A, options), at, 5, undefined, (i) => i === 0 && change(at))
    expect(result).toMatchObject({ values: [1, 2, 3, 4, 5], notes: [] })
  })

  it("does so across a restart", async ({ expect }) => {
    const at = logOf("a\n1\n")
    const { position } = await readUpTo(Files.csv(at, A, options), at, 1)
    change(at)
    expect(await readUpTo(Files.csv(at, A, options), at, 5, position)).toMatchObject({
      values: [2, 3, 4, 5],
      notes: []
    })
  })
})

describe.concurrent("following", () => {
  it("gives every new line of a log that is truncated and refilled far ahead, and word of the rest", async ({ expect }) => {
    const padded = (values: Array<number>) => values.map((a) => `{"a":${a},"pad":"${"x".repeat(980)}"}\n`).join("")
    const at = logOf(padded(range(0, 10_000)))
    const refill = (i: number) => i === 0 && Fs.writeFileSync(at, padded(range(100_000, 100_600)))
    const { notes, values } = await readUpTo(Files.ndjson(at, A, options), at, 100_599, undefined, refill)
    expect(values).toEqual([...range(0, values.length - 600), ...range(100_000, 100_600)])
    expect(notes).toEqual([expect.stringMatching(/truncated and no copy .* at least 9\d{6} bytes had not been read/)])
  })

  it("finishes a large file in its copy, and one that was deleted", async ({ expect }) => {
    for (const rotate of [(at: string) => copyTruncate(at, `${at}.1`), Fs.rmSync]) {
      const at = logOf(range(0, 40_000).map((a) => lines(a)).join(""))
      const change = (i: number) => i === 0 && (rotate(at), Fs.writeFileSync(at, lines(40_000)))
      const { notes, values } = await readUpTo(Files.ndjson(at, A, options), at, 40_000, undefined, change)
      expect([notes, values.length, values.every((a, i) => a === i)]).toEqual([[], 40_001, true])
    }
  })

  it("reads the files that came and went while it was down, and none from before its time", async ({ expect }) => {
    const at = logOf(lines(1))
    Fs.writeFileSync(`${at}.1`, lines(0))
    const { position } = await readUpTo(Files.ndjson(at, A, options), at, 1)
    compress(`${at}.1`, `${at}.3.gz`)
    Fs.appendFileSync(at, lines(2))
    compress(at, `${at}.2.gz`)
    Fs.writeFileSync(`${at}.1`, lines(3))
    Fs.writeFileSync(`${dirname(at)}/app-20010131.log`, lines(-1))
    Fs.writeFileSync(at, lines(4))
    expect(await readUpTo(Files.ndjson(at, A, options), at, 4, position)).toMatchObject({
      values: [2, 3, 4],
      notes: []
    })
  })

  it("says so if the old file went while it was down, though the new one has its inode", async ({ expect }) => {
    const at = logOf("a\n1\n")
    const { position } = await readUpTo(Files.csv(at, A, options), at, 1)
    Fs.rmSync(at)
    Fs.writeFileSync(at, "a\n2\n3\n")
    expect(await readUpTo(Files.csv(at, A, options), at, 3, position))
      .toMatchObject({ values: [2, 3], notes: [expect.stringContaining("after its first 4 bytes is lost")] })
  })

  it("does not read a copy whose original is still there", async ({ expect }) => {
    const at = logOf(lines(1, 2))
    const copy = () => {
      Fs.copyFileSync(at, `${at}.1`)
      Fs.appendFileSync(at, lines(3))
    }
    expect((await readUpTo(Files.ndjson(at, A, options), at, 3, undefined, (i) => i === 0 && copy())).values)
      .toEqual([1, 2, 3])
  })

  it("does not read again a copy that lacks the last lines", async ({ expect }) => {
    const at = logOf(lines(1, 2, 3))
    const { position } = await readUpTo(Files.ndjson(at, A, options), at, 3)
    Fs.writeFileSync(`${at}.1`, lines(1, 2))
    Fs.writeFileSync(at, lines(4))
    expect(await readUpTo(Files.ndjson(at, A, options), at, 4, position)).toMatchObject({ values: [4], notes: [] })
  })

  it.for<[string, (at: string) => void, Array<number>, number]>([
    ["a renamed file is a record", rotations.renamed, [1, 2, 3], 0],
    ["a copy is reported", rotations["copied and truncated"], [1, 3], 1],
    ["a truncated file is reported", Fs.truncateSync, [1, 3], 1]
  ])("the unfinished line of %s", async ([, rotate, values, notes], { expect }) => {
    const at = logOf("1\n\n\n2")
    const source = Files.csv(at, A, { ...options, columns: ["a"] })
    const result = await readUpTo(
      source,
      at,
      3,
      undefined,
      (i) => i === 0 && (rotate(at), Fs.writeFileSync(at, "3\n\n\n"))
    )
    expect([result.values, result.notes.length]).toEqual([values, notes])
  })

  it("keeps up with a writer that goes on in the renamed file, empty as that was", async ({ expect }) => {
    const [at, other] = [logOf(""), logOf(lines(0))]
    const run = running(Files.ndjson([at, other], A, options))
    await run.has(1)
    Fs.renameSync(at, `${at}.old`)
    Fs.writeFileSync(`${at}.old`, lines(1))
    Fs.writeFileSync(at, lines(2))
    await run.has(3)
    Fs.appendFileSync(`${at}.old`, lines(3))
    await run.has(4).finally(run.stop)
    expect(run).toMatchObject({ records: [0, 1, 2, 3].map((a) => ({ a })), notes: [] })
  })

  it("passes the zeros that a writer leaves if it does not append", async ({ expect }) => {
    const at = logOf("")
    const fd = Fs.openSync(at, "w")
    Fs.writeSync(fd, lines(1))
    const change = (i: number) => i === 0 && (copyTruncate(at, `${at}.1`), Fs.writeSync(fd, lines(2)))
    const { position, ...first } = await readUpTo(Files.ndjson(at, A, options), at, 2, undefined, change)
    Fs.writeSync(fd, lines(3))
    Fs.closeSync(fd)
    expect(first).toMatchObject({ values: [1, 2], notes: [] })
    expect(await readUpTo(Files.ndjson(at, A, options), at, 3, position)).toMatchObject({ values: [3], notes: [] })
  })

  it("resumes within a chunk, in whichever file that is now", async ({ expect }) => {
    const at = logOf(lines(1, 2, 3))
    const { chunks } = await readUpTo(Files.ndjson(at, A, options), at, 3)
    const position = chunks[0].positionAt!(2)
    copyTruncate(at, `${at}.1`)
    Fs.writeFileSync(at, lines(4, 5, 6))
    expect((await readUpTo(Files.ndjson(at, A, options), at, 6, position)).values).toEqual([3, 4, 5, 6])
    Fs.rmSync(`${at}.1`)
    expect((await readUpTo(Files.ndjson(at, A, options), at, 6, position)).values).toEqual([4, 5, 6])
  })

  it("does not read a copy that is made over an older file, while the truncation is still to come", async ({ expect }) => {
    const at = logOf(lines(0))
    await sleep(15)
    Fs.renameSync(at, `${at}.1`)
    Fs.writeFileSync(at, lines(1, 2))
    const run = running(Files.ndjson(at, A, options))
    await run.has(2)
    await sleep(15)
    Fs.writeFileSync(`${at}.1`, Fs.readFileSync(at))
    await sleep(150)
    Fs.writeFileSync(at, lines(3))
    await until(() => run.records.some(({ a }) => a === 3)).finally(run.stop)
    expect(run).toMatchObject({ records: [1, 2, 3].map((a) => ({ a })), notes: [] })
  })

  it("does not read a backup of a log, once that has been rotated and then deleted", async ({ expect }) => {
    const at = logOf(lines(1, 2))
    const source = Files.ndjson(at, A, options)
    const { position } = await readUpTo(source, at, 2)
    Fs.copyFileSync(at, `${at}-20010131`)
    await sleep(15)
    Fs.appendFileSync(at, lines(3))
    Fs.renameSync(at, `${at}.1`)
    Fs.writeFileSync(at, lines(4))
    await sleep(50)
    let later: Promise<void> | undefined
    const change = () => {
      later ??= sleep(100).then(() => Fs.rmSync(`${at}.1`)).then(() => sleep(100))
        .then(() => Fs.appendFileSync(at, lines(5)))
    }
    expect((await readUpTo(source, at, 5, position, change)).values).toEqual([3, 4, 5])
  })

  it("reports the rest of a deleted file's last chunk, if it was cut off there", async ({ expect }) => {
    const padded = range(0, 600).map((a) => `{"a":${a},"pad":"${"x".repeat(980)}"}\n`).join("")
    const at = logOf(padded)
    const change = (i: number) => i === 0 && (Fs.rmSync(at), Fs.writeFileSync(at, lines(600)), sleep(200))
    const source = Files.ndjson(at, A, options)
    const { chunks } = await readUpTo(source, at, 599, undefined, change)
    expect(await readUpTo(source, at, 600, chunks.at(-1)!.positionAt!(1)))
      .toMatchObject({ values: [600], notes: [expect.stringContaining("removed")] })
  })

  it("reads a gzip and an Arrow stream as they grow", async ({ expect }) => {
    const zipped = logOf(gzipSync(lines(1)))
    const more = (i: number) => i === 0 && Fs.appendFileSync(zipped, gzipSync(lines(2)))
    expect((await readUpTo(Files.ndjson(zipped, A, options), zipped, 2, undefined, more)).values).toEqual([1, 2])
    const whole = path()
    await write(ArrowFiles.sink(whole, A, { format: "stream", batchRows: 1 }), [{ a: 1 }, { a: 2 }])
    const bytes = Fs.readFileSync(whole)
    const at = logOf(bytes.subarray(0, -20))
    const rest = (i: number) => i === 0 && Fs.appendFileSync(at, bytes.subarray(-20))
    expect((await readUpTo(ArrowFiles.source(at, A, options), at, 2, undefined, rest)).values).toEqual([1, 2])
  })

  it("follows more files than it keeps open", async ({ expect }) => {
    const folder = dirname(logOf(""))
    for (const a of range(0, 150)) Fs.writeFileSync(`${folder}/${a}.csv`, `a\n${a}\n`)
    const run = running(Files.csv(`${folder}/*.csv`, A, options))
    await run.has(150)
    for (const a of range(0, 150)) Fs.appendFileSync(`${folder}/${a}.csv`, `${a + 150}\n`)
    await run.has(300).finally(run.stop)
    expect(run.records.map(({ a }) => a).sort((x, y) => x - y)).toEqual(range(0, 300))
  })

  it("takes stored positions of both versions", async ({ expect }) => {
    const stored = (name: string) => JSON.parse(Fs.readFileSync(fixture(name), "utf8"))
    const at = logOf("a\n1\n2\n")
    const source = Files.csv(at, A, options)
    const decode = (position: unknown) => Schema.decodeUnknownSync(source.position as Schema.Codec<unknown>)(position)
    expect((await readUpTo(source, at, 2, decode(stored("positions-v1.json").text))).values).toEqual([2])
    const log = JSON.parse(JSON.stringify(stored("positions-v2.json").log).replaceAll("app.log", at))
    compress(at, `${at}.1.gz`)
    Fs.writeFileSync(at, "a\n3\n")
    expect(await readUpTo(source, at, 3, decode(log))).toMatchObject({ values: [2, 3], notes: [] })
  })

  it("resumes from a checkpoint of version 0.1, taken when the file had one row", async ({ expect }) => {
    const folder = dirname(logOf(""))
    Fs.copyFileSync(fixture("followed-checkpoint-v1.bin"), `${folder}/old/checkpoint-000000004`)
    const records: Array<unknown> = []
    const fiber = Stream.fromSource(Files.csv("test/fixtures/files/followed.csv", A, { follow: true })).pipe(
      Stream.inspect((record) => records.push(record)),
      Stream.runDrain,
      Effect.provide([CheckpointDirectory.layer(`${folder}/old`), Logger.layer([])]),
      Effect.tapError((error) => Effect.sync(() => records.push(error.message))),
      Effect.runFork
    )
    await until(() => records.length > 0).finally(() => Effect.runPromise(Fiber.interrupt(fiber)))
    expect(records).toEqual([{ a: 2 }])
  })

  it("refuses a missing file and bad options", async ({ expect }) => {
    expect(await failure(read(Files.csv(path(), A, options)))).toBe("NotFound: no such file")
    expect(await failure(read(Files.csv(path(), A, { follow: true, settle: 0 })))).toMatch(/^Invalid: settle must be/)
    expect(await failure(read(Files.csv("-", A, { watch: true })))).toMatch(/^Invalid: the watch option/)
    const run = running(Files.csv(path("*.none"), A, options))
    await until(() => run.error !== undefined)
    expect(run.error).toContain("no file matches")
  })
})
