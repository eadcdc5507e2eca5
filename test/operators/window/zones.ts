/** An oracle for calendar windows, which reads the date off a formatted time. */
import type { Window } from "effect-dataflow"

export const [HOUR, STEP] = [3_600_000, 900_000]

/** Days on which the clocks did something odd. */
export const changes = [
  ["Europe/Berlin", "2024-03-31"],
  ["America/New_York", "2020-11-01"],
  ["America/Havana", "2020-11-01"],
  ["America/Sao_Paulo", "2017-10-15"],
  ["America/Sao_Paulo", "2018-02-18"],
  ["America/Asuncion", "2017-10-01"],
  ["Pacific/Apia", "2011-12-30"],
  ["Asia/Kathmandu", "1986-01-01"],
  ["Asia/Pyongyang", "2018-05-05"],
  ["Europe/London", "1968-02-18"]
] as const

const formats = new Map<string, Intl.DateTimeFormat>(
  changes.map(([timeZone]) => [timeZone, new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short" })])
)

/** What the clocks show, cut to the unit. */
export const labeller = (timeZone: string, unit: Window.CalendarUnit) => {
  const format = formats.get(timeZone)!
  return (time: number) => {
    const date = format.format(time)
    const [year, month] = date.split("-").map(Number)
    if (unit === "day") return date
    if (unit === "week") return String(Date.parse(date) - (new Date(date).getUTCDay() + 6) % 7 * 24 * HOUR)
    return `${year} ${unit === "year" ? "" : unit === "month" ? month : Math.ceil(month / 3)}`
  }
}
