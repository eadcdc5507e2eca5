/** Dates as people spell them. `Date.parse` is never used: it guesses, and in the machine's time zone. */
import * as DateTime from "effect/DateTime"
import * as Option from "effect/Option"
import { expected, Problem, show } from "./errors.ts"
import { narrow } from "./numbers.ts"

export type DateOrder = "DMY" | "MDY" | "YMD"

/** How a file spells dates. */
export interface DateSpelling {
  readonly dateOrder: DateOrder | undefined
  readonly numericDates: "seconds" | "milliseconds" | "spreadsheet" | undefined
  /** Of times that name none. `undefined` is UTC. */
  readonly zone: Zone | undefined
}

/** Gives the instant at which a zone's clocks show `wall`, or NaN if they show it twice or never. */
export type Zone = (wall: number) => number

const MINUTE = 60_000
const DAY = 86_400_000
/** The furthest from the epoch that a `Date` reaches. */
export const MAX_MILLIS = 8.64e15

/** The zone of an IANA name or an offset, if there is one. */
export const zoneNamed = (name: string): Zone | undefined => {
  const timeZone = Option.getOrUndefined(DateTime.zoneFromString(name))
  if (timeZone === undefined) return undefined
  const exact = (wall: number): number =>
    Option.match(DateTime.makeZoned(wall, { timeZone, adjustForTimeZone: true, disambiguation: "reject" }), {
      onNone: () => NaN,
      onSome: DateTime.toEpochMillis
    })
  // Intl is slow, so each day is looked up once. Its offset is NaN if the clocks change on it.
  const offsets = new Map<number, number>()
  return (wall) => {
    const day = Math.floor(wall / DAY) * DAY
    let offset = offsets.get(day)
    if (offset === undefined) {
      if (offsets.size === 1 << 16) offsets.clear()
      const first = exact(day)
      offsets.set(day, offset = exact(day + DAY - 1) - first === DAY - 1 ? first - day : NaN)
    }
    return Number.isNaN(offset) ? exact(wall) : wall + offset
  }
}

const MONTH_DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]

/** Midnight UTC of a day in the Gregorian calendar, or NaN if there is no such day. */
const midnight = (year: number, month: number, day: number): number => {
  const leap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0)
  if (!(month >= 1 && month <= 12 && day >= 1 && day <= (month === 2 && leap ? 29 : MONTH_DAYS[month - 1]))) return NaN
  // Years that begin in March end with their leap day.
  const y = month > 2 ? year : year - 1
  const sinceMarch = Math.floor((153 * ((month + 9) % 12) + 2) / 5) + day - 1
  return (365 * y + Math.floor(y / 4) - Math.floor(y / 100) + Math.floor(y / 400) + sinceMarch - 719_468) * DAY
}

const MONTHS = "january february march april may june july august september october november december".split(" ")
const TIME =
  /(?:t|,? (?:at |- )?|_)(\d{1,2})(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(?= ?[ap]\.?m))(?: ?([ap])\.?m\.?)? ?([a-z]{1,4})? ?(?:([-+])(\d\d?)(?::?(\d\d))?)?$/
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

const dayOf = (text: string, original: string, order: DateOrder | undefined): number | Problem => {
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
  const instant = zone === undefined ? wall : zone(wall)
  return Number.isNaN(instant)
    ? new Problem(`the clocks of the timeZone option skip or repeat ${show(original)}; the time needs an offset`)
    : instant
}

/** Reads a number as a date. Without the option, only one that could be nothing but milliseconds (1973 to 5138). */
export const dateOfNumber = (value: number, spelling: DateSpelling): number | Problem => {
  const unit = spelling.numericDates ?? (value >= 1e11 && value < 1e14 ? "milliseconds" : undefined)
  if (unit === undefined) {
    return new Problem(
      `${value} is a date of unknown unit; set the numericDates option to "seconds", "milliseconds" or "spreadsheet"`
    )
  }
  // A spreadsheet counts days from 1899-12-30, on the wall clock.
  if (unit === "spreadsheet") return fromWall(Math.round((value - 25_569) * DAY), value, spelling.zone)
  return fromWall(unit === "seconds" ? Math.round(value * 1000) : Math.floor(value), value, undefined)
}

/** Reads a date, with or without a time, as milliseconds since the epoch. */
export const parseDate = (text: string, spelling: DateSpelling): number | Problem => {
  const quick = scanText(text, spelling.zone)
  if (!Number.isNaN(quick)) return quick
  if (text.length > 100) return expected("a date", text)
  if (/^-?\d+(?:\.\d+)?$/.test(text) && (spelling.numericDates !== undefined || !/^(?:19|2\d)\d{6}$/.test(text))) {
    return dateOfNumber(Number(text), spelling)
  }
  const [date, time] = split(text)
  const day = dayOf(date, text, spelling.dateOrder)
  if (day instanceof Problem) return day
  if (time === null) return fromWall(day, text, spelling.zone)
  const wall = day + timeOfDay(time)
  if (time[6] === undefined && time[7] === undefined) return fromWall(wall, text, spelling.zone)
  return time[6] === undefined || /^(?:z|utc?|gmt)$/.test(time[6])
    ? fromWall(wall - offsetOf(time), text, undefined)
    : new Problem(`${show(text)} names its zone by letters that several zones may share; it needs an offset`)
}

/** The order of day and month that `text` proves, if it can be read in only one way. */
export const dateOrderOf = (text: string): DateOrder | undefined => {
  const parts = text.length > 100 ? null : NUMERIC.exec(split(text)[0])
  const orders = parts === null || parts[1].length > 2 ? [] : ordersOf(parts)
  return orders.length === 1 ? orders[0] : undefined
}

const pair = (bytes: Uint8Array, at: number): number => {
  const tens = bytes[at] - 0x30
  const ones = bytes[at + 1] - 0x30
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : NaN
}

/** Reads the usual date straight from bytes: `2001-01-31[T12:30[:59[.123]]][Z]`, or with slashes. NaN for any other. */
export const scanDate = (bytes: Uint8Array, start: number, end: number, zone: Zone | undefined): number => {
  const utc = end - start > 16 && bytes[end - 1] === 0x5a
  const length = end - start - (utc ? 1 : 0)
  if (length !== 10 && length !== 16 && length !== 19 && length !== 23) return NaN
  const separator = bytes[start + 4]
  if ((separator !== 0x2d && separator !== 0x2f) || bytes[start + 7] !== separator) return NaN
  let wall = midnight(pair(bytes, start) * 100 + pair(bytes, start + 2), pair(bytes, start + 5), pair(bytes, start + 8))
  if (length > 10) {
    const hour = pair(bytes, start + 11)
    const minute = pair(bytes, start + 14)
    const second = length === 16 ? 0 : bytes[start + 16] === 0x3a ? pair(bytes, start + 17) : NaN
    if ((bytes[start + 10] !== 0x54 && bytes[start + 10] !== 0x20) || bytes[start + 13] !== 0x3a) return NaN
    if (!(hour < 24 && minute < 60 && second < 60)) return NaN
    wall += (hour * 60 + minute) * MINUTE + second * 1000
  }
  if (length === 23) {
    wall += bytes[start + 19] === 0x2e ? pair(bytes, start + 20) * 10 + pair(bytes, start + 21) % 10 : NaN
  }
  return utc || zone === undefined || Number.isNaN(wall) ? wall : zone(wall)
}

const scratch = new Uint8Array(24)

const scanText = (text: string, zone: Zone | undefined): number => {
  if (text.length > scratch.length) return NaN
  for (let i = 0; i < text.length; i++) scratch[i] = Math.min(text.charCodeAt(i), 0xff)
  return scanDate(scratch, 0, text.length, zone)
}
