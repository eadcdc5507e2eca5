/** The leaderboard under writers that sometimes repeat themselves, a subscriber that stays, and others that come and go. */
import { Effect, Logger } from "effect"
import { Dataflow } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import { strict as assert } from "node:assert"
import { setTimeout as sleep } from "node:timers/promises"
import { leaderboard } from "../../examples/leaderboard/job.ts"
import { Follower } from "../driver/leaderboard.ts"
import { random } from "../support/random.ts"
import { launch, type Subject, until } from "./subject.ts"

const [writers, pauseMillis] = [4, 200]
const players = Array.from({ length: 200 }, (_, n) => `player ${n}`)

export const soakLeaderboard = async (data: string): Promise<Subject> => {
  const [rng, totals] = [random(1), new Map<string, number>()]
  let scores = 0
  const nextScore = () => {
    const [player, points] = [rng.pick(players), 1 + rng.below(1000)]
    totals.set(player, (totals.get(player) ?? 0) + points)
    return { id: `s${1e7 + scores++}`, player, points }
  }

  // It remembers 100,000 ids and 10,000 updates. A light load would take hours to fill them, so it starts with both full.
  await Effect.gen(function*() {
    const app = yield* Dataflow.start(leaderboard())
    const write = (count: number, concurrency: number) =>
      Effect.forEach(
        Array.from({ length: count }, nextScore),
        ({ id, ...score }) => app.write({ scores: [[score, 1]] }, { id }),
        { concurrency, discard: true }
      )
    for (let round = 0; round < 100; round++) {
      yield* write(1000, round < 95 ? 1000 : 2)
      yield* app.checkpoint
    }
  }).pipe(Effect.scoped, Effect.provide([CheckpointDirectory.layer(data), Logger.layer([])]), Effect.runPromise)

  const server = launch(["leaderboard", "--data", data, "--port", "0"], data)
  const said = () => /^listening on (http:\/\/127\.0\.0\.1:\d+)\n/m.exec(server.text.stdout)
  await until("the leaderboard to listen", () => (server.checkAlive(), said() !== null))
  const url = said()![1]

  const run = { isOver: false, failure: undefined as unknown }
  const watched = (task: Promise<unknown>) => task.catch((error: unknown) => void (run.failure ??= error))
  const repeat = async (millis: number, step: () => Promise<void>) => {
    for (; !run.isOver; await sleep(millis)) await step()
  }
  // On a busy machine a kept connection may be closed just as it is used again. Every request here may be repeated.
  const ask = (path: string, init?: RequestInit) => fetch(url + path, init).catch(() => fetch(url + path, init))
  const post = async () => {
    const body = JSON.stringify(nextScore())
    for (let times = rng.below(20) === 0 ? 2 : 1; times > 0; times--) {
      assert.equal((await ask("/scores", { method: "POST", body })).status, 204)
    }
  }
  const visit = async () => {
    const events = (await ask("/changes")).body!.getReader()
    await events.read()
    await (await ask(`/players/${encodeURIComponent(rng.pick(players))}`)).json()
    await events.cancel()
  }
  // A Map from which ids are deleted doubles once, when it has had 131,072 of them in one process.
  const fill = async () => {
    while (scores < 135_000) await post()
  }
  await Promise.all(Array.from({ length: 64 }, fill))
  const seeded = scores
  const follower = new Follower()
  void watched(follower.follow(url))
  const load = [...Array.from({ length: writers }, () => repeat(pauseMillis, post)), repeat(2000, visit)].map(watched)
  const check = (): void => {
    server.checkAlive()
    if (run.failure !== undefined) throw run.failure
  }

  return {
    name: "leaderboard",
    sample: () => (check(), server.sample()),
    async finish() {
      run.isOver = true
      await Promise.all(load)
      check()
      const ranked = Array.from(totals, ([player, total]) => ({ player, total }))
        .sort((a, b) => b.total - a.total || (a.player < b.player ? -1 : 1))
      assert.deepEqual(await (await ask("/leaders")).json(), ranked.slice(0, 10))
      const isLevel = () => players.every((player) => follower.totals.get(player) === totals.get(player))
      await until("the subscriber to have every total", () => (check(), isLevel()))
      await server.stop()
      return `${scores - seeded} scores over HTTP, after ${seeded} at the start; every total is exact at the subscriber`
    }
  }
}
