/** `INPUT OUTPUT`: the job with `readline` and a `Map`. It counts on sorted input, and on cells without quotes. */
import { createReadStream, openSync, writeSync } from "node:fs"
import { createInterface } from "node:readline"

const [input, output] = process.argv.slice(2)
const [file, isCsv] = [openSync(output, "w"), input.endsWith(".csv")]
const totals = new Map<string, { hits: number; amount: number }>()
let hour = NaN

const flush = (): void => {
  let text = ""
  const start = totals.size > 0 ? new Date(hour).toISOString() : ""
  for (const [user, { amount, hits }] of totals) text += `${start},${user},${hits},${amount}\n`
  writeSync(file, text)
  totals.clear()
}

const fromCells = (cells: Array<string>) => ({ at: cells[0], user: cells[1], status: +cells[3], amount: +cells[4] })

writeSync(file, "start,user,hits,amount\n")
for await (const line of createInterface({ input: createReadStream(input), crlfDelay: Infinity })) {
  const { amount, at, status, user } = isCsv ? fromCells(line.split(",")) : JSON.parse(line)
  if (status !== 200) continue
  const start = Math.floor(Date.parse(at) / 3_600_000) * 3_600_000
  if (start !== hour) flush()
  hour = start
  const total = totals.get(user)
  if (total === undefined) totals.set(user, { hits: 1, amount })
  else {
    total.hits++
    total.amount += amount
  }
}
flush()
