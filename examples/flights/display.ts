/** What people see: a table on standard output, and a progress bar below it on standard error. */
import type { Rank } from "./job.ts"

const number = (value: number): string => Math.round(value).toLocaleString("en-US")

const line = (day: string, cells: ReadonlyArray<readonly [string, string, string]>): string =>
  day.padEnd(10)
  + cells.map(([origin, late, minutes]) => `  │ ${origin.padEnd(6)}${late.padStart(6)}${minutes.padStart(9)}`).join("")

export const heading = line("day", Array.from({ length: 3 }, () => ["origin", "late", "minutes"]))

/** One day's airports, side by side. */
export const tableRow = (ranks: ReadonlyArray<typeof Rank.Type>): string =>
  line(ranks[0].day, ranks.map(({ late, minutes, origin }) => [origin, number(late), number(minutes)]))

const barWidth = 40

/** Only a terminal gets a bar. Without a total it is a count. */
export const progressBar = (total: number | undefined) => {
  const write = (text: string): void => {
    if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`)
  }
  return {
    clear: () => write(""),
    draw: (rows: number) => {
      if (!total) return write(`${number(rows)} rows`)
      const bar = "█".repeat(Math.round(barWidth * Math.min(1, rows / total))).padEnd(barWidth, "░")
      write(`${bar} ${number(rows)} of ${number(total)} rows`)
    }
  }
}

export const summary = (rows: number, millis: number): string =>
  `${number(rows)} rows in ${(millis / 1000).toFixed(2)} s: ${number(rows / millis * 1000)} rows per second`

export const lateWarning = (rows: number): string =>
  `${number(rows)} late ${rows === 1 ? "row was" : "rows were"} left out, having come after a later date; `
  + "allow for that with --disorder MINUTES"
