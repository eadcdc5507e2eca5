/** `SEEDS=200 npx vitest run test/io/files/rotations` tries more. */
import { Effect, Fiber, Logger } from "effect"
import { Stream } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Files from "effect-dataflow/node/Files"
import * as Fs from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { gunzipSync, gzipSync } from "node:zlib"
import { it } from "vitest"
import { deployment } from "../../support/deployments.ts"
import { type Random, random } from "../../support/random.ts"
import { A, range, until } from "./live.ts"
import { scratch } from "./support.ts"

const { path } = scratch()

/** Writes numbered lines to some logs and rotates them. It pauses between any two steps, as a real one may. */
class Writer {
  count = 0
  /** The lines of the files that were taken away, which may or may not have been read by then. */
  readonly archived = new Set<number>()
  readonly logs: Array<{ name: string; fd: number; older: Array<string> }> = []
  private readonly folder: string
  private readonly rng: Random
  private readonly header: string
  private readonly isDated: boolean
  private day = 0

  constructor(folder: string, rng: Random, isCsv: boolean) {
    this.folder = folder
    this.rng = rng
    this.header = isCsv ? "a,pad\n" : ""
    this.isDated = rng.below(2) === 0
  }

  async step() {
    const choice = this.rng.below(12)
    if (this.logs.length === 0 || (choice === 0 && this.logs.length < 4)) return this.add()
    const log = this.rng.pick(this.logs)
    if (choice < 7) await this.append(log.fd)
    else if (choice < 10) await this.rotate(log)
    else if (choice === 10) await this.compress(log)
    else if (log.older.length > 0) this.archive(log.older.shift()!)
  }

  async append(fd: number, count = this.rng.pick([1, 1, 3, 40, 400])) {
    const pad = "x".repeat(this.rng.pick([0, 0, 400]))
    const text = range(this.count, this.count += count).map((a) =>
      this.header ? `${a},${pad}\n` : `{"a":${a},"pad":"${pad}"}\n`
    )
    const all = text.join("")
    const half = this.rng.below(all.length)
    Fs.writeSync(fd, all.slice(0, half))
    await this.pause()
    Fs.writeSync(fd, all.slice(half))
  }

  private pause() {
    return this.rng.below(3) === 0 ? sleep(this.rng.pick([1, 5, 40])) : undefined
  }

  private create(name: string) {
    const fd = Fs.openSync(name, "a")
    Fs.writeSync(fd, this.header)
    return fd
  }

  private add() {
    const name = `${this.folder}/web${this.logs.length}.log`
    this.logs.push({ name, fd: this.create(name), older: [] })
  }

  private async rotate(log: Writer["logs"][number]) {
    const { name, older } = log
    for (let i = 0; i < older.length && !this.isDated; i++) {
      const next = older[i].replace(/(\d+)(\.gz)?$/, (_, n, gz = "") => `${Number(n) + 1}${gz}`)
      Fs.renameSync(older[i], older[i] = next)
      await this.pause()
    }
    const rotated = this.isDated ? `${name}-${2001 + this.day++}0101` : `${name}.1`
    older.push(rotated)
    if (this.rng.below(2) === 0) {
      await this.copy(Fs.readFileSync(name), rotated)
      Fs.truncateSync(name)
      await this.pause()
      return void Fs.writeSync(log.fd, this.header)
    }
    Fs.renameSync(name, rotated)
    await this.pause()
    const old = log.fd
    log.fd = this.create(name)
    await this.pause()
    if (this.rng.below(2) === 0) await this.append(old)
    Fs.closeSync(old)
  }

  private async copy(bytes: Uint8Array, to: string) {
    const half = this.rng.below(bytes.length)
    Fs.writeFileSync(to, bytes.subarray(0, half))
    await this.pause()
    Fs.appendFileSync(to, bytes.subarray(half))
    await this.pause()
  }

  private async compress({ older }: Writer["logs"][number]) {
    const at = older.findIndex((name) => !name.endsWith(".gz"))
    if (at < 0) return
    const [plain, bytes] = [older[at], Fs.readFileSync(older[at])]
    await this.copy(gzipSync(bytes), older[at] = `${plain}.gz`)
    Fs.rmSync(plain)
  }

  private archive(name: string) {
    const bytes = Fs.readFileSync(name)
    for (const a of String(name.endsWith(".gz") ? gunzipSync(bytes) : bytes).match(/\d+/g) ?? []) {
      this.archived.add(Number(a))
    }
    if (this.rng.below(2) === 0) Fs.rmSync(name)
    else Fs.renameSync(name, `${this.folder}-archived-${this.day++}`)
  }
}

it.concurrent.for(range(0, Number(process.env.SEEDS ?? 3)))(
  "every line that is still on disk comes out once, through rotations and restarts: seed %i",
  { timeout: 60_000 },
  async (seed, { expect }) => {
    const rng = random(seed)
    const [folder, isCsv] = [path(), rng.below(2) === 0]
    Fs.mkdirSync(folder)
    const writer = new Writer(folder, random(seed + 1e6), isCsv)
    const source = (isCsv ? Files.csv : Files.ndjson)(`${folder}/*`, A, { follow: true, watch: true })
    const start = () =>
      Stream.runInto(Stream.fromSource(source), Files.ndjsonSink(`${folder}.out`, A)).pipe(
        Effect.provide([
          CheckpointDirectory.layer(`${folder}.state`, { every: rng.pick([1, 20]), stopTimeout: 0 }),
          deployment(rng.pick(["array", "columnar"] as const), 1 + rng.below(3), rng.pick([16, 2048])),
          Logger.layer([])
        ]),
        Effect.runFork
      )
    const kill = async (job: ReturnType<typeof start>) => {
      if (job.pollUnsafe() !== undefined) await Effect.runPromise(Fiber.join(job))
      await Effect.runPromise(Fiber.interrupt(job))
    }

    let isWriting = true
    const writing = (async () => {
      for (let steps = 0; steps < 60; steps++) await Promise.all([writer.step(), sleep(4)])
      for (const { fd } of writer.logs) await writer.append(fd, 1).finally(() => Fs.closeSync(fd))
    })().finally(() => isWriting = false)
    while (isWriting) {
      const job = start()
      await sleep(rng.pick([10, 60, 150, 300]))
      await kill(job)
      await sleep(rng.pick([0, 0, 80]))
    }
    await writing

    const job = start()
    const output = () =>
      Fs.existsSync(`${folder}.out`) ? Fs.readFileSync(`${folder}.out`, "utf8").match(/\d+(?=})/g) ?? [] : []
    const lacking = () => {
      const seen = new Set(output().map(Number))
      return range(0, writer.count).filter((a) => !seen.has(a) && !writer.archived.has(a))
    }
    // On a loaded machine it may take long, but it must keep moving.
    for (let left; (left = lacking().length) > 0 && job.pollUnsafe() === undefined;) {
      await until(() => job.pollUnsafe() !== undefined || lacking().length < left, lacking, 30)
    }
    // A file that is wrongly read again may come after the last new line.
    await sleep(250)
    await kill(job)
    const values = output().map(Number).sort((x, y) => x - y)
    expect(lacking()).toEqual([])
    expect(values.filter((a, i) => a === values[i - 1] || a >= writer.count)).toEqual([])
    expect(writer.count - writer.archived.size).toBeGreaterThan(0)
  }
)
