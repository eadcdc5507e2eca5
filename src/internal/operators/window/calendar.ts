/**
 * Windows that follow a zone's clocks. They lie end to end, so every instant is in one.
 *
 * A day, or anything longer, starts when the clocks first show a time in it: at the first of two midnights, or where they
 * jump over one. An hour starts whenever they show a full hour, and also where they move by a part of one.
 */
import { describeValue } from "../../value/index.ts"
import { Grid } from "../record/index.ts"
import { DAY, HOUR, type Offsets, remembered } from "./offsets.ts"

/** The stretch of the calendar that a window covers. */
export type CalendarUnit = "hour" | "day" | "week" | "month" | "quarter" | "year"

interface Bounds {
  readonly start: number
  readonly end: number
}

/** Consecutive numbers for a unit's periods, with days counted from the epoch. */
interface Periods {
  readonly mostDays: number
  ofDay(day: number): number
  firstDay(period: number): number
}

const ofDays = (days: number, first: number): Periods => ({
  mostDays: days,
  ofDay: (day) => Math.floor((day - first) / days),
  firstDay: (period) => first + period * days
})

/** The calendar repeats after 400 years. Going by that keeps a window at the edge of time within the range of `Date`. */
const [cycleDays, cycleMonths] = [146_097, 4800]

const ofMonths = (months: number): Periods => ({
  mostDays: 31 * months,
  ofDay: (day) => {
    const cycles = Math.floor(day / cycleDays)
    const date = new Date((day - cycles * cycleDays) * DAY)
    return Math.floor((cycles * cycleMonths + 12 * (date.getUTCFullYear() - 1970) + date.getUTCMonth()) / months)
  },
  firstDay: (period) => {
    const cycles = Math.floor(period * months / cycleMonths)
    return cycles * cycleDays + Date.UTC(1970, period * months - cycles * cycleMonths) / DAY
  }
})

const periodFinder = (periods: Periods, offsets: Offsets): (time: number) => Bounds => {
  const startOf = remembered((period) => offsets.firstShowing(periods.firstDay(period) * DAY))
  const periodOf = remembered(periods.ofDay)
  return (time) => {
    let period = periodOf(Math.floor((time + offsets.at(time)) / DAY))
    // Clocks that go back over midnight show a day again after the next has begun.
    while (startOf(period + 1) <= time) period++
    return { start: startOf(period), end: startOf(period + 1) }
  }
}

const hourFinder = (offsets: Offsets) => (time: number): Bounds => {
  const start = time - ((time + offsets.at(time)) % HOUR + HOUR) % HOUR
  const end = start + HOUR
  const change = offsets.between(start, end)
  if (change === undefined || (change.after - change.before) % HOUR === 0) return { start, end }
  return time < change.at ? { start, end: change.at } : { start: change.at, end }
}

/** The first Sunday after the epoch. */
const sunday = 3

const periodsOf = (unit: CalendarUnit, weekStartsOn: number): Periods | undefined => {
  switch (unit) {
    case "hour":
      return undefined
    case "day":
      return ofDays(1, 0)
    case "week":
      return ofDays(7, sunday + weekStartsOn)
    case "month":
      return ofMonths(1)
    case "quarter":
      return ofMonths(3)
    case "year":
      return ofMonths(12)
    default:
      throw new Error(`the unit must be hour, day, week, month, quarter or year, not ${describeValue(unit)}`)
  }
}

/** Each window is one pane. `size` and `slide` are only about as long as one. */
export class Calendar extends Grid {
  /** Where the windows lie, in words. */
  readonly extent: string
  private readonly find: (time: number) => Bounds
  private latest: Bounds = { start: NaN, end: NaN }

  /** Throws for a unit or a weekday that there is not. */
  constructor(unit: CalendarUnit, offsets: Offsets, weekStartsOn: number) {
    if (![0, 1, 2, 3, 4, 5, 6].includes(weekStartsOn)) {
      throw new Error(`weekStartsOn must be from 0, for Sunday, to 6, not ${describeValue(weekStartsOn)}`)
    }
    const periods = periodsOf(unit, weekStartsOn)
    const size = periods === undefined ? HOUR : periods.mostDays * DAY
    super(size, size, 0)
    this.find = periods === undefined ? hourFinder(offsets) : periodFinder(periods, offsets)
    this.extent = `calendar ${unit}s${unit === "week" ? ` from day ${weekStartsOn}` : ""} in ${offsets.name}`
  }

  override lastWindow(time: number): number {
    return this.around(time).start
  }

  override firstWindow(time: number): number {
    return this.around(time).start
  }

  override paneStart(time: number): number {
    return this.around(time).start
  }

  override paneEnd(time: number): number {
    return this.around(time).end
  }

  override windowEnd(start: number): number {
    return this.around(start).end
  }

  /** So is a stored pane whose start a newer tz database has moved. Its records must still come out. */
  override isWindow(): boolean {
    return true
  }

  private around(time: number): Bounds {
    const { latest } = this
    return time >= latest.start && time < latest.end ? latest : this.latest = this.find(Math.floor(time))
  }
}
