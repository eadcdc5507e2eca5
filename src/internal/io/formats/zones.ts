/** Time zones, as far as reading a wall clock's time needs them. */
import * as DateTime from "effect/DateTime"
import * as Option from "effect/Option"

export const DAY = 86_400_000

/** `Intl` knows a zone's letters only in the locales that use them. */
const LOCALES = "en-US en-GB en-AU en-CA en-IN en-IE en-ZA en-SG en-HK de ja id pt-BR".split(" ")

/** Letters of the tz database that no locale has, by the zone's long name. */
const LETTERS: Readonly<Record<string, string>> = {
  "china standard time": "cst",
  "taipei standard time": "cst",
  "cuba standard time": "cst",
  "cuba daylight time": "cdt",
  "israel standard time": "ist",
  "israel daylight time": "idt",
  "korean standard time": "kst",
  "moscow standard time": "msk",
  "pakistan standard time": "pkt"
}

/** `Intl` is slow, so each day is looked up once. */
const byDay = <T>(lookUp: (day: number) => T): (wall: number) => T => {
  const known = new Map<number, T>()
  return (wall) => {
    const index = Math.floor(wall / DAY)
    let value = known.get(index)
    if (value === undefined) {
      if (known.size === 1 << 16) known.clear()
      known.set(index, value = lookUp(index * DAY))
    }
    return value
  }
}

/** Times of the wall clock are given as if they were UTC. */
export class Zone {
  readonly timeZone: DateTime.TimeZone
  private formats: ReadonlyArray<Intl.DateTimeFormat> | undefined = undefined

  constructor(timeZone: DateTime.TimeZone) {
    this.timeZone = timeZone
  }

  /** The instant at which the clocks show `wall`, or NaN if they show it twice or never. */
  instant(wall: number): number {
    const shift = this.shiftOn(wall)
    return Number.isNaN(shift) ? this.exact(wall) : wall + shift
  }

  /** The instant of a time that is followed by a name such as `cest`, or NaN if the zone has no such name then. */
  named(wall: number, name: string): number {
    const offsets = this.offsetsAround(wall).filter(({ names }) => names.includes(name))
    return offsets.length === 0 ? NaN : offsets.length === 1 ? wall - offsets[0].offset : this.instant(wall)
  }

  private exact(wall: number): number {
    const options = { timeZone: this.timeZone, adjustForTimeZone: true, disambiguation: "reject" } as const
    return Option.match(DateTime.makeZoned(wall, options), { onNone: () => NaN, onSome: DateTime.toEpochMillis })
  }

  /** NaN on a day when the clocks change. */
  private readonly shiftOn = byDay((day) => {
    const first = this.exact(day)
    return this.exact(day + DAY - 1) - first === DAY - 1 ? first - day : NaN
  })

  /** What holds before a day and after it. */
  private readonly offsetsAround = byDay((day) =>
    [day - DAY, day + 2 * DAY]
      .flatMap((instant) => Option.toArray(DateTime.makeZoned(instant, { timeZone: this.timeZone })))
      .map((time) => ({ offset: DateTime.zonedOffset(time), names: this.namesAt(time.epochMilliseconds) }))
  )

  private namesAt(instant: number): Array<string> {
    if (this.timeZone._tag === "Offset") return []
    const timeZone = this.timeZone.id
    this.formats ??= [
      new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "long" }),
      ...LOCALES.map((locale) => new Intl.DateTimeFormat(locale, { timeZone, timeZoneName: "short" }))
    ]
    const names = this.formats.map((format) =>
      format.formatToParts(instant).find(({ type }) => type === "timeZoneName")!.value.toLowerCase()
    )
    return [...names, LETTERS[names[0]] ?? names[0]]
  }
}

const zones = new Map<string, Zone | undefined>()

/** The zone of an IANA name or an offset, if there is one. */
export const zoneNamed = (name: string): Zone | undefined => {
  if (!zones.has(name)) {
    if (zones.size === 1 << 10) zones.clear()
    const timeZone = Option.getOrUndefined(DateTime.zoneFromString(name))
    zones.set(name, timeZone && new Zone(timeZone))
  }
  return zones.get(name)
}
