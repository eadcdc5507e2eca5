/** `SEEDS=2000 npx vitest run test/io/files/races` tries more, and `SEED=7` prints the history of one. */
import * as Files from "effect-dataflow/node/Files"
import { gunzipSync, gzipSync } from "node:zlib"
import { expect, it } from "vitest"
import { type Random, random } from "../../support/random.ts"
import { A, range } from "./live.ts"
import { FOLDER, type Inode, type Program, SimulatedFolder } from "./simulatedFolder.ts"
import { SimulatedJob } from "./simulatedJob.ts"

interface Written {
  count: number
  /** The lines of the files that were deleted, which may or may not have been read by then. */
  readonly deleted: Set<number>
  hasDeleted: boolean
}

/** Writes numbered lines to a log, and rotates, compresses and deletes its files, one system call at a time. */
function* logging(folder: SimulatedFolder, rng: Random, name: string, header: string, written: Written): Program {
  const [isDated, deletes] = [rng.below(2) === 0, rng.below(2) === 0]
  const pauses = rng.pick([[0.01, 0.01, 0.1, 1, 40], [0.01, 1, 5, 40], [0.01, 0.01, 5, 40, 40, 150, 150, 1200]])
  const pause = () => rng.pick(pauses)
  function* write(file: Inode, bytes: Uint8Array) {
    const half = rng.below(bytes.length)
    for (const part of [bytes.subarray(0, half), bytes.subarray(half)]) {
      folder.append(file, part)
      yield pause()
    }
  }
  function* create(name: string, bytes: Uint8Array) {
    const file = folder.create(name)
    yield pause()
    yield* write(file, bytes)
    return file
  }
  const append = (file: Inode) => {
    const [count, pad] = rng.pick([[1, 0], [1, 0], [1, 0], [3, 0], [3, 0], [20, 0], [20, 0], [20, 4000]])
    const values = range(written.count, written.count += count)
    const line = (a: number) => header ? `${a},${"x".repeat(pad)}\n` : `{"a":${a},"pad":"${"x".repeat(pad)}"}\n`
    folder.note(`lines ${values[0]} to ${values.at(-1)} for ${file.ino}`)
    return write(file, Buffer.from(values.map(line).join("")))
  }
  const older: Array<string> = []
  let file = folder.files.get(name) ?? (yield* create(name, Buffer.from(header)))
  for (let step = 0; step < 25; step++) {
    const choice = rng.below(12)
    if (choice < 5) yield* append(file)
    else if (choice < 9) {
      for (let i = 0; i < older.length && !isDated; i++) {
        folder.rename(older[i], older[i] = older[i].replace(/\d+(?=(\.gz)?$)/, (n) => `${Number(n) + 1}`))
        yield pause()
      }
      const [old, rotated] = [file, isDated ? `${name}-${2001 + step}0101` : `${name}.1`]
      older.push(rotated)
      if (choice < 7) {
        yield* create(rotated, file.bytes)
        folder.truncate(file)
        yield pause()
        yield* write(file, Buffer.from(header))
      } else {
        folder.rename(name, rotated)
        yield pause()
        file = yield* create(name, Buffer.from(header))
        if (rng.below(2) === 0) {
          yield* append(old)
        }
      }
    } else if (choice < 11) {
      const at = older.findIndex((name) => !name.endsWith(".gz"))
      if (at < 0) continue
      const plain = older[at]
      yield* create(older[at] = `${plain}.gz`, gzipSync(folder.files.get(plain)!.bytes))
      folder.remove(plain)
      yield pause()
    } else if (deletes && older.length > 0) {
      const oldest = older.shift()!
      const { bytes } = folder.files.get(oldest)!
      const text = String(oldest.endsWith(".gz") ? gunzipSync(bytes) : bytes)
      for (const a of text.match(/\d+/g) ?? []) written.deleted.add(Number(a))
      written.hasDeleted = true
      folder.remove(oldest)
      yield pause()
    }
  }
  yield* append(file)
}

const simulate = (seed: number) => {
  const rng = random(seed)
  const folder = new SimulatedFolder(rng, { calm: rng.pick([5, 30, 300]), grain: rng.pick([0.001, 4]) })
  const header = rng.pick(["", "a,pad\n"])
  const names = ["web.log", "db.log"].slice(rng.below(2))
  const [pattern, watch] = rng.pick([["*", true], ["*", true], ["*.log", true], ["*.log", false]] as const)
  const source = (header ? Files.csv : Files.ndjson)(`${FOLDER}/${pattern}`, A, { follow: true, watch })
  const job = new SimulatedJob(folder, source)
  const written: Written = { count: 0, deleted: new Set(), hasDeleted: false }
  const lacking = () => {
    const seen = new Set(job.values)
    return range(0, written.count).filter((a) => !seen.has(a) && !written.deleted.has(a))
  }
  return folder.during(async () => {
    if (pattern !== "*") {
      // What is rotated before the first start is history, which this pattern leaves alone.
      for (const name of names) folder.append(folder.create(name), header)
      job.start()
      await folder.pass(
        60_000,
        () => [...job.cuts.at(-1)!.known.values()].filter((one) => one.position).length === names.length
      )
      await job.kill()
    }
    for (const name of names) folder.spawn(logging(folder, random(rng.below(1e9)), name, header, written))
    const lives = rng.pick([[10, 60, 150, 300], [300, 2000], [60_000]])
    for (job.start();; job.start()) {
      await folder.pass(rng.pick(lives), () => folder.isQuiet)
      if (folder.isQuiet || job.error !== undefined) break
      await job.kill((cuts) => rng.pick([cuts.at(-1)!, rng.pick(cuts)]))
      await folder.pass(rng.pick([0, 0, 80, 500]))
    }
    await folder.pass(60_000, () => job.error !== undefined || lacking().length === 0)
    // A file that is wrongly read again may come only once it has settled.
    await folder.pass(3500)
    await job.kill()
    const values = [...job.values].sort((x, y) => x - y)
    const faults = {
      error: job.error === undefined ? [] : [job.error],
      lacking: lacking(),
      repeated: values.filter((a, i) => a === values[i - 1] || a >= written.count),
      "false alarms": written.hasDeleted ? [] : job.notes
    }
    if (process.env.SEED !== undefined) process.stdout.write(folder.history)
    return Object.entries(faults).flatMap(([kind, all]) =>
      all.length === 0 ? [] : `seed ${seed}: ${kind}: ${all.slice(0, 3).join(", ")} (${all.length})`
    )
  })
}

it("gives each line once, whatever a writer does between two system calls", { timeout: 600_000 }, async () => {
  const { SEED, SEEDS = 5, FIRST = 0 } = process.env
  const faults: Array<string> = []
  for (const seed of SEED?.split(",").map(Number) ?? range(Number(FIRST), Number(SEEDS))) {
    faults.push(...await simulate(seed))
  }
  expect(faults.join("\n")).toBe("")
})
