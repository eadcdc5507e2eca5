/** A web server that lives a day in about a second, with a logrotate that has its own mind each night. */
import { Console, Effect, Random } from "effect"
import * as Fs from "node:fs"
import { join } from "node:path"
import { gzipSync } from "node:zlib"

const HOUR = 3_600_000
export const DAY = 24 * HOUR
const FIRST_DAY = Date.UTC(2001, 2, 22)
const REQUESTS_PER_HOUR = 200
const OLD_LOGS = 30

/** Each with its usual time in seconds. */
const routes = [["GET /", 0.008], ["GET /users/#", 0.025], ["GET /search?q=#", 0.12], ["POST /orders", 0.3]] as const

const lineAt = Effect.fnUntraced(function*(time: number) {
  const [route, usual] = routes[yield* Random.nextIntBetween(0, routes.length - 1)]
  const request = route.replace("#", String(yield* Random.nextIntBetween(1, 9999)))
  const seconds = usual * (0.5 - Math.log(1 - (yield* Random.next)))
  const date = new Date(time).toUTCString().replace(/^\w+, (\d+) (\w+) (\d+) (\S+) GMT$/, "$1/$2/$3:$4 +0000")
  return `192.0.2.1 - - [${date}] "${request} HTTP/1.1" 200 512 "-" "demo" ${seconds.toFixed(3)}\n`
})

/** As logrotate's `rotate 30`, `compress` and `delaycompress` do, with `create` or with `copytruncate`. */
const rotate = (log: string, how: "renamed" | "copied and truncated"): void => {
  Fs.rmSync(`${log}.${OLD_LOGS}.gz`, { force: true })
  let oldest = 1
  while (Fs.existsSync(`${log}.${oldest + 1}.gz`)) oldest++
  for (let n = oldest; n > 1; n--) Fs.renameSync(`${log}.${n}.gz`, `${log}.${n + 1}.gz`)
  if (Fs.existsSync(`${log}.1`)) {
    const { atime, mtime } = Fs.statSync(`${log}.1`)
    Fs.writeFileSync(`${log}.2.gz`, gzipSync(Fs.readFileSync(`${log}.1`)))
    Fs.utimesSync(`${log}.2.gz`, atime, mtime)
    Fs.rmSync(`${log}.1`)
  }
  if (how === "renamed") Fs.renameSync(log, `${log}.1`)
  else Fs.copyFileSync(log, `${log}.1`)
  Fs.writeFileSync(log, "")
}

/** Writes some days after those of earlier runs, whose number `counter` keeps. Gives the time that it has reached. */
export const serve = Effect.fnUntraced(function*(folder: string, counter: string, days: number, dayMillis: number) {
  const log = join(folder, "access.log")
  const first = Fs.existsSync(counter) ? Number(Fs.readFileSync(counter, "utf8")) : 0
  for (let day = first; day < first + days; day++) {
    Fs.writeFileSync(counter, String(day + 1))
    for (let hour = 0; hour < 24; hour++) {
      const start = FIRST_DAY + day * DAY + hour * HOUR
      const times = Array.from({ length: REQUESTS_PER_HOUR }, (_, i) => start + i * HOUR / REQUESTS_PER_HOUR)
      Fs.appendFileSync(log, (yield* Effect.forEach(times, lineAt)).join(""))
      yield* Effect.sleep(dayMillis / 24)
    }
    const how = day % 2 === 0 ? "renamed" : "copied and truncated"
    rotate(log, how)
    yield* Console.error(`${log} was ${how}`)
  }
  return FIRST_DAY + (first + days) * DAY
})
