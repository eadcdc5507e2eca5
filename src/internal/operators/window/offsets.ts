/** A time zone's offsets from UTC. `Intl` takes microseconds to give one, so it is asked once for each day. */
import * as DateTime from "effect/DateTime"
import { describeValue } from "../../value/index.ts"
import { maxTime } from "../record/index.ts"

export const HOUR = 3_600_000
export const DAY = 86_400_000

const mostRemembered = 1 << 16

/** Calls a pure function once for each argument, as long as those are not very many. */
export const remembered = <A>(compute: (index: number) => A): (index: number) => A => {
  const known = new Map<number, A>()
  return (index) => {
    let value = known.get(index)
    if (value === undefined) {
      if (known.size === mostRemembered) known.clear()
      known.set(index, value = compute(index))
    }
    return value
  }
}

/** The offset is `before` until the instant `at`, and `after` from then on. */
export interface Change {
  readonly before: number
  readonly at: number
  readonly after: number
}

const offsetReader = (zone: DateTime.TimeZone): (time: number) => number => {
  if (zone._tag === "Offset") return () => zone.offset
  const format = new Intl.DateTimeFormat("en-US", { timeZone: zone.id, timeZoneName: "longOffset" })
  return (time) => {
    const text = format.format(Math.max(-maxTime, Math.min(maxTime, time)))
    const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT(?:(\D)(\d+):(\d+)(?::(\d+))?)?$/.exec(text)!
    const size = 1000 * (3600 * Number(hours) + 60 * Number(minutes) + Number(seconds))
    return sign === "+" ? size : 0 - size
  }
}

/** It counts on what holds throughout the tz database: clocks change at whole seconds, and days apart. */
export class Offsets {
  /** As it was given, since runtimes differ in which of a zone's names they take for the main one. */
  readonly name: string
  /** What happens in a day of UTC, its last instant included. If nothing does, `at` is infinite. */
  private readonly changeOn: (day: number) => Change

  /** Throws for what is not a zone. */
  constructor(given: string | DateTime.TimeZone) {
    const parsed = typeof given === "string" ? DateTime.zoneFromString(given) : undefined
    const zone = parsed?._tag === "Some" ? parsed.value : given
    if (!DateTime.isTimeZone(zone) || (zone._tag === "Offset" && !(Math.abs(zone.offset) < DAY))) {
      throw new Error(
        `timeZone must be a name such as "Europe/Berlin", or an offset such as "+05:30", not ${describeValue(given)}`
      )
    }
    this.name = typeof given === "string" ? given : DateTime.zoneToString(zone)
    const read = offsetReader(zone)
    const atStartOf = remembered((day) => read(day * DAY))
    this.changeOn = remembered((day) => {
      const [before, after] = [atStartOf(day), atStartOf(day + 1)]
      if (before === after) return { before, at: Infinity, after }
      let [low, high] = [day * DAY, (day + 1) * DAY]
      while (high - low > 1000) {
        const middle = low + 1000 * Math.floor((high - low) / 2000)
        if (read(middle) === before) low = middle
        else high = middle
      }
      return { before, at: high, after }
    })
  }

  at(time: number): number {
    const change = this.changeOn(Math.floor(time / DAY))
    return time < change.at ? change.before : change.after
  }

  /** The change after one instant and not after another, which are at most two days apart. */
  between(from: number, to: number): Change | undefined {
    for (let day = Math.floor(from / DAY); day * DAY < to; day++) {
      const change = this.changeOn(day)
      if (change.at > from && change.at <= to) return change
    }
    return undefined
  }

  /** The first instant at which the clocks show a time, or a later one if they skip it. It is given as if in UTC. */
  firstShowing(wall: number): number {
    const change = this.between(wall - DAY, wall + DAY)
    if (change === undefined) return wall - this.at(wall)
    return wall - change.before < change.at ? wall - change.before : Math.max(change.at, wall - change.after)
  }
}
