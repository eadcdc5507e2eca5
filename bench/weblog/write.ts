/** Writes a day of a shop's web log, in order of time. */
import { closeSync, openSync, writeSync } from "node:fs"
import { makeRng } from "../harness.ts"

/** `quoted` is CSV in which all text is quoted, some has quotes and commas in it, and most is not ASCII. */
export type Format = "csv" | "ndjson" | "quoted"

const STATUSES = [200, 200, 200, 200, 200, 200, 200, 304, 404, 500]
const NAMES = ["Zoë", "Łukasz", "花子", "Ana", "O'Neil, Pat"]

const lineOf = (format: Format, at: string, user: number, item: number, status: number, amount: number): string => {
  if (format === "quoted") {
    return `${at},"${NAMES[user % NAMES.length]} ${user}","/café/${item}?q=""a,b""",${status},${amount}\n`
  }
  const [name, url] = [`u${user}`, `/products/${item}?ref=home`]
  return format === "csv"
    ? `${at},${name},${url},${status},${amount}\n`
    : `{"at":"${at}","user":"${name}","url":"${url}","status":${status},"amount":${amount}}\n`
}

export const writeLog = (path: string, format: Format, rows: number): void => {
  const rng = makeRng()
  const file = openSync(path, "w")
  let text = format === "ndjson" ? "" : "at,user,url,status,amount\n"
  let [second, prefix] = [-Infinity, ""]
  for (let row = 0; row < rows; row++) {
    const millis = Math.floor(row * 86_400_000 / rows)
    if (millis - second >= 1000) {
      second = millis - millis % 1000
      prefix = new Date(Date.UTC(2024, 0, 1) + second).toISOString().slice(0, -"000Z".length)
    }
    const at = `${prefix}${String(millis - second).padStart(3, "0")}Z`
    text += lineOf(format, at, rng() % 100_000, rng() % 50_000, STATUSES[rng() % STATUSES.length], rng() % 20_000 / 100)
    if (text.length < 1 << 16 && row < rows - 1) continue
    writeSync(file, text)
    text = ""
  }
  closeSync(file)
}
