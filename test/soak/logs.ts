/** The log example with its demo, which writes and rotates a day of logs every four seconds, and keeps the last 30. */
import { strict as assert } from "node:assert"
import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { gunzipSync } from "node:zlib"
import { launch, type Subject, until } from "./subject.ts"

const dayOf = (line: string): string =>
  new Date(`${/\[(.{11})/.exec(line)![1].replaceAll("/", " ")} UTC`).toISOString().slice(0, 10)

/** Each route's count, and the milliseconds between which each percentile lies. */
const summarise = (lines: ReadonlyArray<string>) => {
  const routes = new Map<string, Array<number>>()
  for (const words of lines.map((line) => line.split(" "))) {
    const route = `${words[5].slice(1)} ${words[6].split("?")[0].replace(/\d+/, ":id")}`
    if (!routes.has(route)) routes.set(route, [])
    routes.get(route)!.push(1000 * Number(words.at(-1)))
  }
  return new Map(Array.from(routes, ([route, millis]) => {
    millis.sort((a, b) => a - b)
    const around = (rank: number) => [0.985 * millis[Math.floor(rank)], 1.015 * millis[Math.ceil(rank)]]
    return [route, { requests: millis.length, bounds: [0.5, 0.99].map((q) => around(q * (millis.length - 1))) }]
  }))
}

export const soakLogs = async (folder: string): Promise<Subject> => {
  const [out, state] = [join(folder, ".latency/latency.ndjson"), join(folder, ".latency/checkpoints")]
  const demo = launch(
    ["logs", folder, "--demo", "--days", "1000000", "--day-millis", "4000", "--time-zone", "UTC"],
    state
  )
  await until("the log example to start", () => (demo.checkAlive(), existsSync(state)))

  // In UTC a file is a day. Each is summarised before the demo deletes it; a rotation may move it while it is read.
  const days = new Map<string, ReturnType<typeof summarise>>()
  const written = () => demo.text.stderr.match(/ was (renamed|copied)/g)?.length ?? 0
  const readOldLogs = (): void => {
    for (let n = 2; n <= 30 && days.size < written() - 1; n++) {
      let lines: Array<string>
      try {
        lines = String(gunzipSync(readFileSync(join(folder, `access.log.${n}.gz`)))).trimEnd().split("\n")
      } catch {
        continue
      }
      if (!days.has(dayOf(lines[0]))) days.set(dayOf(lines[0]), summarise(lines))
    }
  }
  const reading = setInterval(readOldLogs, 2000).unref()
  const rows = () =>
    existsSync(out) ? readFileSync(out, "utf8").split("\n").slice(0, -1).map((row) => JSON.parse(row)) : []
  const check = () => assert.doesNotMatch(demo.text.stderr.replaceAll(folder, ""), /skipped|late records|lost|missed/)

  // It remembers each file that is on disk, so it is not steady until the demo has begun to delete them.
  for (let day = 1; day <= 32; day++) await until(`rotation ${day}`, () => (demo.checkAlive(), written() >= day))

  return {
    name: "logs",
    sample: () => (check(), demo.sample()),
    async finish() {
      clearInterval(reading)
      readOldLogs()
      const lastDay = [...days.keys()].sort().at(-1) ?? assert.fail("no log was rotated")
      await until(`the rows of ${lastDay}`, () => (demo.checkAlive(), rows().some(({ day }) => day > lastDay)))
      await demo.stop()
      check()
      const ended = rows().filter(({ day }) => day <= lastDay)
      assert.deepEqual(
        ended.map(({ day, route }) => `${day} ${route}`).sort(),
        [...days].flatMap(([day, routes]) => Array.from(routes.keys(), (route) => `${day} ${route}`)).sort()
      )
      for (const row of ended) {
        const { bounds, requests } = days.get(row.day)!.get(row.route)!
        const isNear = [row.p50Millis, row.p99Millis].every((millis, i) =>
          millis > bounds[i][0] && millis < bounds[i][1]
        )
        assert(
          row.requests === requests && isNear,
          `${JSON.stringify(row)}: expected ${requests}, ${bounds.join("; ")}`
        )
      }
      const lines = ended.reduce((sum, { requests }) => sum + requests, 0)
      return `${lines} lines through ${days.size} rotations; each of ${ended.length} rows is right, and came once`
    }
  }
}
