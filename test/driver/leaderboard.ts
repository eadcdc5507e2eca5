/** Kills the leaderboard example under load, restarts it on other numbers of workers, and checks every promise that it made. */
import { strict as assert } from "node:assert"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { type Random, random } from "../support/random.ts"

const main = [fileURLToPath(new URL("../../scripts/run.mjs", import.meta.url)), "examples/main", "leaderboard"]
const patienceMillis = 120_000
const players = Array.from({ length: 12 }, (_, n) => `player ${n}`)

interface Score {
  readonly id: string
  readonly player: string
  readonly points: number
}

/** `url` is `undefined` if the process ends before it listens. */
export const launch = (data: string, workers: number) => {
  const child = spawn(process.execPath, [...main, "--data", data, "--port", "0", "--workers", `${workers}`], {
    stdio: ["ignore", "pipe", "pipe"],
    timeout: patienceMillis,
    killSignal: "SIGKILL"
  })
  const text = { stdout: "", stderr: "" }
  for (const name of ["stdout", "stderr"] as const) child[name].on("data", (chunk) => text[name] += chunk)
  const closed = once(child, "close")
  const listening = new Promise<string>((resolve) =>
    child.stdout.on("data", () => {
      const said = /^listening on (http:\/\/127\.0\.0\.1:\d+)\n/m.exec(text.stdout)
      if (said !== null) resolve(said[1])
    })
  )
  return { child, text, closed, url: Promise.race([listening, closed.then(() => undefined)]) }
}

/** A client of `/changes` that keeps its own copy of the totals, and comes back with the last id that it saw. */
export class Follower {
  readonly totals = new Map<string, number>()
  lastId = ""
  snapshots = 0

  async follow(url: string): Promise<void> {
    const headers = this.lastId === "" ? {} : { "last-event-id": this.lastId }
    const response = await fetch(`${url}/changes`, { headers }).catch(() => undefined)
    const reader = response?.body!.pipeThrough(new TextDecoderStream()).getReader()
    for (let text = "", more; (more = (await reader?.read().catch(() => undefined))?.value) !== undefined;) {
      const events = (text + more).split("\n\n")
      text = events.pop()!
      for (const event of events) if (event !== ":") this.apply(event)
    }
  }

  private apply(event: string): void {
    const [, id, data] = /^id: (\d*)\ndata: (.*)$/.exec(event)!
    const { records, snapshot } = JSON.parse(data) as {
      snapshot: boolean
      records: Array<[{ player: string; total: number }, number]>
    }
    assert(this.lastId === "" || Number(id) > Number(this.lastId), `event ${id} came after ${this.lastId}`)
    this.lastId = id
    if (snapshot) this.totals.clear()
    this.snapshots += Number(snapshot && id !== "")
    for (const [{ player, total }, diff] of records.toSorted((a, b) => a[1] - b[1])) {
      assert.equal(this.totals.get(player), diff < 0 ? total : undefined, `event ${id} does not follow from the last`)
      if (diff < 0) this.totals.delete(player)
      else this.totals.set(player, total)
    }
  }
}

/** What the clients know. A score is in doubt from when it is sent until it is acknowledged. */
class Clients {
  readonly acknowledged: Array<Score> = []
  readonly inDoubt = new Set<Score>()
  readonly totals = new Map<string, number>()

  /** Whether the server answered. */
  async post(url: string, score: Score): Promise<boolean> {
    const response = await fetch(`${url}/scores`, { method: "POST", body: JSON.stringify(score) }).catch(() =>
      undefined
    )
    // A server that is stopping may turn a request away.
    if (response === undefined || response.status === 503) return false
    assert.equal(response.status, 204)
    if (this.inDoubt.delete(score)) {
      this.acknowledged.push(score)
      this.totals.set(score.player, (this.totals.get(score.player) ?? 0) + score.points)
    }
    return true
  }

  async write(url: string, rng: Random): Promise<void> {
    while (true) {
      const id = `s${this.acknowledged.length + this.inDoubt.size}`
      const score = { id, player: rng.pick(players), points: 1 + rng.below(1000) }
      this.inDoubt.add(score)
      if (!await this.post(url, score)) return
    }
  }

  /** Nothing acknowledged is lost, and nothing else counts but what is in doubt. */
  async check(url: string): Promise<void> {
    for (const player of players) {
      const response = await fetch(`${url}/players/${encodeURIComponent(player)}`)
      const { total = 0 } = await response.json() as { total?: number }
      const least = this.totals.get(player) ?? 0
      const most = [...this.inDoubt].reduce((sum, score) => sum + (score.player === player ? score.points : 0), least)
      assert(total >= least && total <= most, `${player} has ${total}, and should have from ${least} to ${most}`)
    }
  }

  /** Sends again all that is in doubt, and some of what is not. After that the totals are known exactly. */
  async retry(url: string, rng: Random): Promise<void> {
    const recent = this.acknowledged.slice(-5000)
    const again = [
      ...this.inDoubt,
      ...recent.slice(-8),
      ...recent.length > 0 ? rng.list(8, () => rng.pick(recent)) : []
    ]
    assert((await Promise.all(again.map((score) => this.post(url, score)))).every(Boolean), "a retry got no answer")
    await this.check(url)
    const ranked = Array.from(this.totals, ([player, total]) => ({ player, total }))
      .sort((a, b) => b.total - a.total || (a.player < b.player ? -1 : 1))
    assert.deepEqual(await (await fetch(`${url}/leaders`)).json(), ranked.slice(0, 10))
  }
}

const checkLocked = async (data: string): Promise<void> => {
  const second = launch(data, 1)
  const url = await second.url
  second.child.kill("SIGKILL")
  assert.equal(url, undefined, "a second process was let into the directory")
  assert.equal((await second.closed)[0], 1)
  assert.match(second.text.stderr, /Locked/)
}

/** Lets a new process get some way into its recovery. */
const killWhileStarting = async (data: string, rng: Random, startMillis: number): Promise<void> => {
  const { child, closed } = launch(data, 1 + rng.below(3))
  await sleep(startMillis * (0.7 + rng.below(30) / 100))
  child.kill("SIGKILL")
  await closed
}

/** Gives what was done, once the leaderboard has been killed under load so many times and found exact after each. */
export const killLeaderboard = async (seed: number, kills: number, report: (line: string) => void = () => {}) => {
  const [rng, data] = [random(seed), mkdtempSync(join(tmpdir(), "leaderboard-"))]
  const [clients, follower] = [new Clients(), new Follower()]
  let workers = 0
  for (let life = 0; life <= kills; life++) {
    workers = rng.pick([1, 2, 3].filter((other) => other !== workers))
    const began = Date.now()
    const { child, closed, text, url: listening } = launch(data, workers)
    try {
      const url = await listening ?? assert.fail("it did not start")
      const startMillis = Date.now() - began
      await clients.check(url)
      const following = follower.follow(url)
      following.catch(() => {})
      await clients.retry(url, rng)
      const deadline = Date.now() + 10_000
      const isLevel = () => players.every((player) => follower.totals.get(player) === clients.totals.get(player))
      while (!isLevel() && Date.now() < deadline) await Promise.race([sleep(2), following.then(() => sleep(2))])
      assert.deepEqual(follower.totals, clients.totals, "the follower of /changes is not level")
      assert.equal(follower.snapshots, 0, "Last-Event-ID was answered with a snapshot")
      if (life === kills) {
        await checkLocked(data)
        break
      }
      const before = clients.acknowledged.length
      const writers = Promise.all(Array.from({ length: 16 }, () => clients.write(url, rng)))
      while (clients.acknowledged.length < before + 20 && child.exitCode === null) {
        await Promise.race([sleep(2), writers])
      }
      await Promise.race([sleep(rng.below(200)), writers])
      assert.equal(child.exitCode, null, "it ended by itself")
      // One that is asked to stop takes a checkpoint, so that kills fall before, in and after those too.
      if (rng.below(3) === 0 && child.kill("SIGTERM")) await Promise.race([sleep(rng.below(800)), closed])
      child.kill("SIGKILL")
      await Promise.all([closed, writers, following])
      if (rng.below(8) === 0) await killWhileStarting(data, rng, startMillis)
      report(`kill ${life + 1}, on ${workers} workers: ${clients.inDoubt.size} scores in doubt`)
    } catch (error) {
      const where = `After ${life} kills with seed ${seed}, whose files are in ${data}`
      throw new Error(`${where}: ${(error as Error).message}\n${text.stderr}`, { cause: error })
    } finally {
      child.kill("SIGKILL")
      await closed
    }
  }
  rmSync(data, { recursive: true })
  return { scores: clients.acknowledged.length }
}
