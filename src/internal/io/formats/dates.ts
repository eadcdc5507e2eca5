/** Dates as people spell them. `Date.parse` is never used: it guesses, and in the machine's time zone. */
import * as DateTime from "effect/DateTime"
import { expected, Problem, show } from "./errors.ts"
import { narrow } from "./numbers.ts"
import { midnight, TimeScanner } from "./scan.ts"
import { DAY, type Zone, zoneNamed } from "./zones.ts"

export type DateOrder = "DMY" | "MDY" | "YMD"

export const NUMERIC_DATES = ["seconds", "milliseconds", "microseconds", "nanoseconds", "spreadsheet"] as const

/** How a file spells dates. */
export interface DateSpelling {
  /** The order of every date that does not start with its year. */
  readonly dateOrder: DateOrder | undefined
  /** Without `dateOrder`, the order of the dates that can be read in several ways. */
  readonly likelyOrder?: DateOrder | undefined
  readonly numericDates: (typeof NUMERIC_DATES)[number] | undefined
  /** Of times that name none. `undefined` is UTC. */
  readonly zone: Zone | undefined
}

const MINUTE = 60_000
/** The furthest from the epoch that a `Date` reaches. */
export const MAX_MILLIS = 8.64e15

const MONTHS = "january february march april may june july august september october november december".split(" ")
const TIME =
  /(?:t|,? (?:at |- )?|_)(\d{1,2})(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(?= ?[ap]\.?m))(?: ?([ap])\.?m\.?)? ?([a-z]{1,4})? ?(?:([-+])(\d\d?)(?::?(\d\d))?(?: [a-z]{3,4})?)?$/
const COMPACT = /^(\d{4})(\d\d)(\d\d)(?:t(\d\d)(\d\d)(\d\d)?|(?=[t ]|$))/
const NUMERIC = /^([-+]\d{6}|\d{4}|\d{1,2}) ?([-/. ]) ?(\d{1,2}) ?\2 ?(\d{4}|\d{1,2})\.?$/
const WEB_LOG = /^(\d\d?\/[a-z]{3}\/\d{4}):/
/** As C, `date`, Git and Java print it, with the year after the time. */
const YEAR_LAST = /^([a-z]{3} \d\d?) (\d\d:\d\d:\d\d(?:\.\d+)?(?: [a-z]{1,4}| [-+]\d{4})?) (\d{4})\b/
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /

const fullYear = (digits: string): number =>
  digits.length > 2 ? Number(digits) : Number(digits) + (Number(digits) < 69 ? 2000 : 1900)

const inOrder = (parts: RegExpExecArray, order: DateOrder): number => {
  const [year, month, day] = order === "YMD" ? [1, 3, 4] : order === "DMY" ? [4, 3, 1] : [4, 1, 3]
  return parts[year].length < 2 || parts[day].length > 2
    ? NaN
    : midnight(fullYear(parts[year]), Number(parts[month]), Number(parts[day]))
}

const ordersOf = (parts: RegExpExecArray): Array<DateOrder> =>
  (["DMY", "MDY", "YMD"] as const).filter((order) => !Number.isNaN(inOrder(parts, order)))

/** A day with its month in English: `5 Jan 2001`, `January 5th, 2001`, `05-Jan-01` or `2001 Jan 5`. */
const namedDay = (text: string): number => {
  const words = text.replace(/(?<=\d)(?:st|nd|rd|th)\b(?: of)?/, "").match(/[a-z]+|\d+/g) ?? []
  const name = words.find((word) => word >= "a") ?? ""
  const [first, second] = words.filter((word) => word < "a")
  if (words.length !== 3 || second === undefined || name.length < 3 || /[^-a-z\d ,./]/.test(text)) return NaN
  const [year, day] = first.length === 4 ? [first, second] : [second, first]
  if (year.length !== 2 && year.length !== 4) return NaN
  return midnight(fullYear(year), MONTHS.findIndex((month) => month.startsWith(name)) + 1, Number(day))
}

const dayOf = (text: string, original: string, spelling: DateSpelling): number | Problem => {
  const { dateOrder: order, likelyOrder } = spelling
  const parts = NUMERIC.exec(text)
  if (parts === null) return namedDay(text)
  if (parts[1].length > 2) return inOrder(parts, "YMD")
  const orders = ordersOf(parts)
  if (orders.length === 0) return NaN
  if (order !== undefined) {
    return orders.includes(order)
      ? inOrder(parts, order)
      : new Problem(`${show(original)} is not a date in the order ${order}; see the dateOrder option`)
  }
  if (likelyOrder !== undefined && orders.includes(likelyOrder)) return inOrder(parts, likelyOrder)
  const day = inOrder(parts, orders[0])
  return orders.every((other) => inOrder(parts, other) === day)
    ? day
    : new Problem(`${show(original)} is ambiguous; set the dateOrder option to ${orders.map(show).join(" or ")}`)
}

const timeOfDay = (time: RegExpExecArray): number => {
  const [hour, minute, second] = [Number(time[1]), Number(time[2] ?? 0), Number(time[3] ?? 0)]
  const millis = Number((time[4] ?? "").padEnd(3, "0").slice(0, 3))
  if (minute > 59 || second > 59 || (time[5] !== undefined && hour > 12)) return NaN
  const total = ((time[5] === undefined ? hour : hour % 12 + (time[5] === "p" ? 12 : 0)) * 60 + minute) * MINUTE +
    second * 1000 + millis
  return total > DAY ? NaN : total
}

const offsetOf = (time: RegExpExecArray): number => {
  const [hours, minutes] = [Number(time[8] ?? 0), Number(time[9] ?? 0)]
  return hours > 23 || minutes > 59 ? NaN : (time[7] === "-" ? -1 : 1) * (hours * 60 + minutes) * MINUTE
}

const split = (text: string): [day: string, time: RegExpExecArray | null] => {
  const plain = narrow(text).toLowerCase().replace(/^(\d{4})年(\d+)月(\d+)日 ?/, "$1-$2-$3 ").trim().replace(
    /\s+/g,
    " "
  ).replace(WEEKDAY, "").replace(WEB_LOG, "$1 ").replace(YEAR_LAST, "$1 $3 $2").replace(/ \([a-z ]+\)$/, "")
    .replace(COMPACT, (_, y, m, d, h, min, s) => `${y}-${m}-${d}${h === undefined ? "" : `t${h}:${min}:${s ?? "00"}`}`)
  const time = TIME.exec(plain)
  return [time === null ? plain : plain.slice(0, time.index), time]
}

const fromWall = (wall: number, original: unknown, zone: Zone | undefined): number | Problem => {
  if (!(Math.abs(wall) <= MAX_MILLIS)) return expected("a date", original)
  const instant = zone === undefined ? wall : zone.instant(wall)
  return Number.isNaN(instant)
    ? new Problem(`the clocks of the timeZone option skip or repeat ${show(original)}; the time needs an offset`)
    : instant
}

/** A count as a file has it. As text it may have more digits than a number holds. */
export type Count = number | bigint | string

/** Rounds down, and is exact for whole numbers of any size. */
const divided = (count: Count, divisor: number): number => {
  const value = Number(count)
  if (Math.abs(value) <= 2 ** 52 || !/^-?\d{1,30}$/.test(String(count))) return Math.floor(value / divisor)
  const [whole, by] = [BigInt(count), BigInt(divisor)]
  return Number(whole / by - (whole % by < 0n ? 1n : 0n))
}

/** Reads a number as a date. Without the option, only one that could be nothing but milliseconds (1973 to 5138). */
export const dateOfNumber = (count: Count, spelling: DateSpelling): number | Problem => {
  const value = Number(count)
  const unit = spelling.numericDates ?? (value >= 1e11 && value < 1e14 ? "milliseconds" : undefined)
  if (unit === undefined) {
    const units = `${NUMERIC_DATES.slice(0, -1).map(show).join(", ")} or "spreadsheet"`
    return new Problem(`${value} is a date of unknown unit; set the numericDates option to ${units}`)
  }
  // A spreadsheet counts days from 1899-12-30, on the wall clock.
  if (unit === "spreadsheet") return fromWall(Math.round((value - 25_569) * DAY), value, spelling.zone)
  if (unit === "seconds") return fromWall(Math.round(value * 1000), value, undefined)
  return fromWall(divided(count, unit === "milliseconds" ? 1 : unit === "microseconds" ? 1e3 : 1e6), value, undefined)
}

/** Refuses a time that a number cannot hold to the microsecond. */
export const checkedMicros = (micros: number, original: unknown): number | Problem =>
  Number.isSafeInteger(micros) ? micros + 0 : expected("a date from 1685 to 2254, to be held in microseconds", original)

/** The same as microseconds. Without the option it also takes what could be nothing but those. */
export const microsOfNumber = (count: Count, spelling: DateSpelling): number | Problem => {
  const value = Number(count)
  const unit = spelling.numericDates ?? (value >= 1e14 && value < 1e17 ? "microseconds" : undefined)
  if (unit === "microseconds" || unit === "nanoseconds") {
    return checkedMicros(divided(count, unit === "microseconds" ? 1 : 1e3), value)
  }
  const millis = dateOfNumber(count, spelling)
  if (millis instanceof Problem) return millis
  return checkedMicros(
    unit === "spreadsheet" ? millis * 1e3 : Math.round(value * (unit === "seconds" ? 1e6 : 1e3)),
    value
  )
}

const isCount = (text: string, { numericDates }: DateSpelling): boolean =>
  text.length <= 100 && /^-?\d+(?:\.\d+)?$/.test(text) &&
  (numericDates !== undefined || !/^(?:19|2\d)\d{6}$/.test(text))

/** Reads a date as microseconds since the epoch. */
export const parseMicros = (text: string, spelling: DateSpelling): number | Problem => {
  if (isCount(text, spelling)) return microsOfNumber(text, spelling)
  const millis = parseDate(text, spelling)
  if (millis instanceof Problem) return millis
  const digits = /:\d\d[.,]\d{3}(\d{1,3})/.exec(narrow(text))?.[1] ?? ""
  return checkedMicros(millis * 1000 + Number(digits.padEnd(3, "0")), text)
}

/** With six digits after the point. It must be a safe integer. */
export const printMicros = (micros: number): string => {
  const rest = (micros % 1000 + 1000) % 1000
  return `${new Date((micros - rest) / 1000).toISOString().slice(0, -1)}${String(rest).padStart(3, "0")}Z`
}

/** A zone's name after a time, as RFC 9557 has it: `2001-01-31T13:05+01:00[Europe/Berlin]`. */
const BRACKETED = /^(.*\d.*?) ?\[!?([^\]]+)\]$/

/** The instant of a wall clock's time, by the offset or the name of a zone that follows it. */
const placed = (wall: number, time: RegExpExecArray, text: string, zone: Zone | undefined): number | Problem => {
  const letters: string | undefined = time[6]
  if (letters === undefined ? time[7] !== undefined : /^(?:z|utc?|gmt)$/.test(letters)) {
    return fromWall(wall - offsetOf(time), text, undefined)
  }
  if (!(Math.abs(wall) <= MAX_MILLIS)) return expected("a date", text)
  const name = letters ?? /\(([a-z ]+)\)$/.exec(text.toLowerCase())?.[1]
  const instant = name === undefined || zone === undefined ? NaN : zone.named(wall, name)
  if (!Number.isNaN(instant) && (time[7] === undefined || instant === wall - offsetOf(time))) return instant
  if (letters === undefined) return fromWall(wall, text, zone)
  return new Problem(
    `${show(text)} names its zone by letters that several zones may share; it needs an offset, ` +
      "or a timeZone option that has those letters at that time"
  )
}

/** Reads a date, with or without a time, as milliseconds since the epoch. */
export const parseDate = (text: string, spelling: DateSpelling): number | Problem => {
  const quick = scanText(text, spelling.zone)
  if (!Number.isNaN(quick)) return quick
  if (text.length > 100) return expected("a date", text)
  if (isCount(text, spelling)) return dateOfNumber(text, spelling)
  const bracketed = BRACKETED.exec(text)
  if (bracketed !== null) {
    const zone = zoneNamed(bracketed[2])
    return zone === undefined
      ? expected("a date in a known zone", text)
      : parseDate(bracketed[1], { ...spelling, zone })
  }
  const [date, time] = split(text)
  const day = dayOf(date, text, spelling)
  if (day instanceof Problem) return day
  return time === null ? fromWall(day, text, spelling.zone) : placed(day + timeOfDay(time), time, text, spelling.zone)
}

/** The zone that the text of a valid date states, by its name or by an offset. */
export const statedZone = (text: string): DateTime.TimeZone | undefined => {
  const bracketed = BRACKETED.exec(text)
  if (bracketed !== null) return zoneNamed(bracketed[2])?.timeZone
  const [, time] = split(text)
  return time !== null && (time[7] !== undefined || /^(?:z|utc?|gmt)$/.test(time[6]))
    ? DateTime.zoneMakeOffset(offsetOf(time) || 0)
    : undefined
}

/** The orders of day and month that give `text` different meanings. Just one is proof, and none says nothing. */
export const dateOrdersOf = (text: string): ReadonlyArray<DateOrder> => {
  const parts = text.length > 100 || /^\d{4}/.test(text) ? null : NUMERIC.exec(split(text)[0])
  if (parts === null || parts[1].length > 2) return []
  const orders = ordersOf(parts)
  return orders.length > 1 && new Set(orders.map((order) => inOrder(parts, order))).size === 1 ? [] : orders
}

const scratch = new Uint8Array(48)
const scratchView = new DataView(scratch.buffer)
const scanned = new Float64Array(1)
const utcScanner = new TimeScanner(undefined)
const scanners = new WeakMap<Zone, TimeScanner>()

const scanText = (text: string, zone: Zone | undefined): number => {
  if (text.length > 36) return NaN
  for (let i = 0; i < text.length; i++) scratch[i] = Math.min(text.charCodeAt(i), 0xff)
  scratch[text.length] = 0
  if (zone !== undefined && !scanners.has(zone)) scanners.set(zone, new TimeScanner(zone))
  const scanner = zone === undefined ? utcScanner : scanners.get(zone)!
  return scanner.scan(scratch, scratchView, 0, scanned, 0) === text.length ? scanned[0] : NaN
}

/** A zoned time, from which `parseDate` and `statedZone` give the same instant and zone. */
export const printZoned = (time: DateTime.Zoned): string | Problem => {
  const { epochMilliseconds: millis, zone } = time
  if (zone._tag === "Offset" && zone.offset % MINUTE !== 0) {
    return new Problem(`text holds an offset in whole minutes, and this one is ${zone.offset} milliseconds`)
  }
  // An offset is written in whole minutes, which those of local mean time are not.
  const usual = Math.abs(millis) < MAX_MILLIS - DAY && DateTime.zonedOffset(time) % MINUTE === 0
  return usual ? DateTime.formatIsoZoned(time) : `${new Date(millis).toISOString()}[${DateTime.zoneToString(zone)}]`
}
