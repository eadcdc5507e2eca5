import { Console, Deferred, Effect, Fiber } from "effect"
import { Checkpoint } from "effect-dataflow"
import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { serve } from "../../examples/leaderboard/server.ts"
import { silently } from "../driver/support.ts"

it("is the manual's page", () => {
  const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8")
  for (const name of ["job.ts", "server.ts"]) {
    expect(read("docs/http.md")).toContain(read(`examples/leaderboard/${name}`).replace(/.*/, `// ${name}`))
  }
})

it("counts each id once, says why it refuses a body, and resumes events after a restart", async () => {
  const store = Checkpoint.memoryStore()
  const life = (use: (url: string) => Promise<void>) =>
    Effect.gen(function*() {
      const said = yield* Deferred.make<string>()
      const log = (line: string) => Deferred.doneUnsafe(said, Effect.succeed(line))
      const server = yield* Effect.forkChild(Effect.provideService(serve(0), Console.Console, { ...console, log }))
      const line = yield* Effect.raceFirst(Deferred.await(said), Fiber.join(server))
      yield* Effect.promise(() => use(/^listening on (http:\/\/127\.0\.0\.1:\d+)$/.exec(line!)![1]))
      yield* Fiber.interrupt(server)
    }).pipe(Effect.provide([Checkpoint.layer(store), silently]), Effect.runPromise)
  const ask = async (url: string, body?: unknown) => {
    const text = typeof body === "string" ? body : JSON.stringify(body)
    const response = await fetch(url, { method: body === undefined ? "GET" : "POST", body: text })
    return `${response.status} ${await response.text()}`
  }
  const odd = `a/b é?${"😀".repeat(47)}`

  await life(async (url) => {
    const post = (body: unknown) => ask(`${url}/scores`, body)
    expect(await post({ id: "s1", player: "ada", points: 5 })).toBe("204 ")
    expect(await post({ id: "s2", player: odd, points: 7 })).toBe("204 ")
    expect(await post({ id: "s3", player: "ada", points: "5" })).toMatch(/^400 .*number.*points/s)
    expect(await post({ player: "ada", points: 5 })).toMatch(/^400 .*id/s)
    expect(await post("{")).toBe(`400 {"error":"the body is not JSON"}`)
    expect(await post(" ".repeat(100_000))).toBe(`413 {"error":"the body is larger than 4 KiB"}`)
    expect(await ask(`${url}/players/bo`)).toMatch(/^404/)
  })
  await life(async (url) => {
    expect(await ask(`${url}/scores`, { id: "s1", player: "ada", points: 5 })).toBe("204 ")
    expect(await ask(`${url}/players/ada`)).toBe(`200 {"player":"ada","total":5}`)
    expect(await ask(`${url}/players/${encodeURIComponent(odd)}`)).toBe(`200 {"player":"${odd}","total":7}`)
    expect(await ask(`${url}/leaders`)).toBe(`200 [{"player":"${odd}","total":7},{"player":"ada","total":5}]`)
    const events = await fetch(`${url}/changes`, { headers: { "last-event-id": "0" } })
    let text = ""
    for await (const more of events.body!.pipeThrough(new TextDecoderStream())) if (/}\n\n/.test(text += more)) break
    expect(text).toContain(`id: 1\ndata: {"time":1,"snapshot":false,"records":[[{"player":"${odd}","total":7},1]]}\n\n`)
  })
})
