import { Effect } from "effect"
import { decodePart, encodeEntry } from "effect-dataflow/internal/driver/log/entries"
import { checksum } from "effect-dataflow/internal/value/index"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as fs from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterEach, beforeEach, expect, it } from "vitest"
import { life, open, totalsIn } from "./board.ts"

let folder: string
beforeEach(() => void (folder = fs.mkdtempSync(join(tmpdir(), "log-"))))
afterEach(() => fs.rmSync(folder, { recursive: true }))

const store = () => CheckpointDirectory.store(folder)
const named = (prefix: string) => fs.readdirSync(folder).filter((name) => name.startsWith(prefix)).sort()
const rewrite = (name: string, change: (bytes: Buffer) => unknown) => {
  const bytes = fs.readFileSync(join(folder, name))
  change(bytes)
  fs.writeFileSync(join(folder, name), bytes)
}
const add = (...players: Array<string>) =>
  life(store(), Effect.flatMap(open(), (app) => Effect.forEach(players, (player) => app.add(player, 1))))
const refusal = () => life(store(), Effect.flip(open()))

it("tells a torn end from damage, at every byte", () => {
  const inner = encodeEntry({ number: 9, body: Uint8Array.of(1) })
  const [first, last] = [
    encodeEntry({ number: 7, body: Uint8Array.of(1, 2) }),
    encodeEntry({ number: 8, body: Buffer.concat([inner, inner]) })
  ]
  const whole = Buffer.concat([first, last])
  const outcome = (bytes: Uint8Array) => {
    const contents = decodePart(bytes)
    return contents._tag === "Entries" ? contents.entries.map(({ number }) => number) : contents._tag
  }
  expect(outcome(Buffer.concat([whole, Buffer.alloc(99)]))).toEqual([7, 8])
  for (let at = 0; at < whole.length; at++) {
    expect(outcome(whole.subarray(0, at))).toEqual(at < first.length ? [] : [7])
    if (at < first.length) expect(outcome(Uint8Array.from(whole).fill(~whole[at], at, at + 1))).toBe("Damaged")
  }
})

it("opens version 1 of the format", async () => {
  fs.cpSync(join(import.meta.dirname, "../fixtures/log-v1"), folder, { recursive: true })
  await life(
    store(),
    Effect.gen(function*() {
      const app = yield* open()
      const again = yield* Effect.forEach(["s7", "in the manifest", "in the log", "new"], (id) => app.add("cy", 1, id))
      expect(again.map(({ repeated, time }) => [repeated, time])).toEqual([
        [true, 0],
        [true, 1],
        [true, 2],
        [false, 40]
      ])
      expect(yield* app.totals).toEqual({ ada: 300, bo: 12, cy: 1, zoë: 3 })
    })
  )
})

it("goes on after a torn end, and refuses damage, a missing part and a later version by name", async () => {
  await add("ada", "bo", "torn")
  rewrite("log-000000001", (bytes) => bytes.fill(0, bytes.indexOf("torn")))
  await add("cy")
  await add("di")
  expect(await totalsIn(store())).toEqual({ ada: 1, bo: 1, cy: 1, di: 1 })

  fs.rmSync(join(folder, "log-000000002"))
  expect(await refusal()).toMatchObject({ kind: "Damaged", reason: expect.stringContaining("where entry 2 should") })
  rewrite("log-000000001", (bytes) => bytes.write("eve", bytes.indexOf("ada")))
  expect(await refusal()).toMatchObject({
    kind: "Damaged",
    reason: expect.stringContaining("part 1 of the log is corrupt")
  })
  rewrite(
    "log-000000001",
    (bytes) => [bytes.writeUInt32LE(2, 4), bytes.writeUInt32LE(checksum(bytes.subarray(0, 24)), 24)]
  )
  expect(await refusal()).toMatchObject({ kind: "Mismatch", reason: expect.stringContaining("in version 2") })
})

it("trims what no kept checkpoint needs, and loses nothing when the latest is damaged", async () => {
  await life(
    store(),
    Effect.gen(function*() {
      const app = yield* open()
      for (const player of ["ada", "bo", "cy"]) yield* Effect.andThen(app.add(player, 1, player), app.checkpoint)
      yield* app.add("di", 1)
    }),
    { keep: 2 }
  )
  expect(named("log")).toEqual(["log-000000003", "log-000000004"])
  rewrite(named("checkpoint").at(-1)!, (bytes) => bytes[20] ^= 1)
  await life(
    store(),
    Effect.gen(function*() {
      const app = yield* open()
      expect(yield* app.add("cy", 1, "cy")).toEqual({ time: 2, repeated: true })
      expect(yield* app.totals).toEqual({ ada: 1, bo: 1, cy: 1, di: 1 })
    })
  )
})

it("keeps the whole log for as long as it could fall back on the beginning", async () => {
  await life(store(), Effect.flatMap(open(), (app) => Effect.andThen(app.add("ada", 1), app.checkpoint)), { keep: 1 })
  rewrite(named("checkpoint")[0], (bytes) => bytes[20] ^= 1)
  expect(await totalsIn(store())).toEqual({ ada: 1 })
})

it("locks out a second run, and acknowledges nothing once it has been taken over", async () => {
  await life(
    store(),
    Effect.gen(function*() {
      const stale = yield* open()
      yield* stale.add("ada", 1)
      expect(yield* Effect.promise(refusal)).toMatchObject({ kind: "Locked" })
      fs.rmSync(join(folder, "lease-1/owner.json"))
      yield* Effect.promise(() => add("bo"))
      expect(yield* Effect.flip(stale.add("stale", 1))).toMatchObject({ kind: "Fenced" })
    })
  )
  expect(await totalsIn(store())).toEqual({ ada: 1, bo: 1 })
})
