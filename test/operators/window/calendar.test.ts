import { DateTime, Effect } from "effect"
import { Aggregate, Stream, Window } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { throughCrashes } from "../../driver/support.ts"
import { multiset } from "../../simulation/scenario.ts"
import { containers, deployment } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import { Event } from "./oracle.ts"
import { at, live, simulated, timed, watch } from "./support.ts"
import { changes, HOUR, labeller, STEP } from "./zones.ts"

const aggregate = { n: Aggregate.count }

it("groups by what the clocks show, wherever they change", async () => {
  const rng = random(1)
  for (const [timeZone, day] of changes) {
    for (const unit of ["day", "week", "month", "quarter", "year"] as const) {
      const label = labeller(timeZone, unit)
      const times = Array.from({ length: 60 }, () => Date.parse(day) + (rng.below(300) - 150) * STEP - rng.below(2))
      const events = times.map((time) => at(time))
      const rows = await Stream.runCollect(Window.calendar(timed(events, Infinity), unit, { timeZone, aggregate }))
        .pipe(
          Effect.provide(
            deployment(rng.pick(Object.keys(containers)) as "array", 1 + rng.below(3), rng.pick([7, 2048]))
          ),
          Effect.runPromise
        )
      const labels = times.map(label)
      const where = `${unit}s in ${timeZone}`
      expect(rows.flatMap(({ n, start }) => Array<string>(n).fill(label(start))).sort(), where).toEqual(labels.sort())
      expect(rows.length, where).toBe(new Set(labels).size)
      for (const { end, start } of rows) {
        expect([start - 1, end - 1, end].map((time) => label(time) === label(start)), where).toEqual([
          false,
          true,
          false
        ])
      }
    }
  }
})

const around = async (unit: Window.CalendarUnit, time: string | number, options: Window.CalendarOptions = {}) => {
  const windows = Window.calendar(timed([at(new Date(time).getTime())]), unit, { ...options, aggregate })
  const [{ end, start }] = await Effect.runPromise(Stream.runCollect(windows))
  return [start, (end - start) / HOUR]
}

it.each(
  [
    ["hour", "America/New_York", "2020-11-01T01:30-04:00", "2020-11-01T01:00-04:00", 1],
    ["hour", "America/New_York", "2020-11-01T01:30-05:00", "2020-11-01T01:00-05:00", 1],
    ["hour", "Asia/Kathmandu", "2020-01-01T10:10+05:45", "2020-01-01T10:00+05:45", 1],
    ["hour", "Pacific/Chatham", "2020-09-27T03:50+13:45", "2020-09-27T02:00+12:45", 1],
    ["hour", "Australia/Lord_Howe", "2020-10-04T01:59+10:30", "2020-10-04T01:00+10:30", 1],
    ["hour", "Australia/Lord_Howe", "2020-10-04T02:40+11:00", "2020-10-04T02:30+11:00", 0.5],
    ["hour", "Australia/Lord_Howe", "2020-04-05T01:40+10:30", "2020-04-05T01:30+10:30", 0.5],
    // The clocks went back from 00:01 to the day before.
    ["day", "America/St_Johns", "2010-11-06T23:30-03:30", "2010-11-07T00:00-02:30", 25],
    ["day", "Africa/Monrovia", "1960-06-01T12:00Z", "1960-06-01T00:44:30Z", 24],
    ["day", "-03:30", "2024-03-31T01:00Z", "2024-03-30T00:00-03:30", 24],
    ["month", DateTime.zoneMakeNamedUnsafe("Europe/Berlin"), "2024-03-09T00:00Z", "2024-03-01T00:00+01:00", 743],
    ["quarter", undefined, "0050-02-03T00:00Z", "0050-01-01T00:00Z", 90 * 24]
  ] as const
)("finds the %s in %s of %s", async (unit, timeZone, time, start, hours) => {
  expect(await around(unit, time, { timeZone })).toEqual([Date.parse(start), hours])
})

it("starts weeks on any day, and reaches to the ends of time", async () => {
  expect(await around("week", "2024-03-09", { weekStartsOn: 0 })).toEqual([Date.parse("2024-03-03"), 168])
  for (const time of [-8.64e15, 8.64e15]) {
    for (const unit of ["hour", "day", "year"] as const) {
      const [start, hours] = await around(unit, time, { timeZone: "Asia/Tokyo" })
      expect([start <= time, time < start + hours * HOUR]).toEqual([true, true])
    }
  }
})

it("closes a day at its local end, and shows it early", () =>
  simulated(Effect.gen(function*() {
    const { send, source } = yield* live
    const { after } = yield* watch(
      Stream.fromSource(source, { eventTime: "at" }).pipe(
        Window.calendar("day", { timeZone: "Europe/Berlin", early: 100, aggregate })
      )
    )
    const [start, end] = [Date.parse("2024-10-27T00:00+02:00"), Date.parse("2024-10-28T00:00+01:00")]
    yield* send(at(end - 1))
    expect(yield* after(1000)).toEqual([{ start, end, final: false, n: 1 }])
    yield* send(at(end))
    expect((yield* after(1000)).filter(({ final }) => final)).toEqual([{ start, end, final: true, n: 1 }])
  })))

it("resumes on other workers and containers", async () => {
  const events = Array.from({ length: 60 }, (_, i) => at(Date.parse("2024-03-28") + 3 * i * HOUR, `u${i % 3}`))
  const batches = events.map((event) => ({ time: event.at, records: [event] }))
  const options = { timeZone: "Europe/Berlin", key: "user", aggregate } as const
  const expected = await Effect.runPromise(Stream.runCollect(Window.calendar(timed(events), "day", options)))
  const days = Window.calendar(Testing.fromTimedInput(batches, { schema: Event, eventTime: "at" }), "day", options)
  const { published, resumedMidway } = await throughCrashes(days, random(1))
  expect([multiset(published), resumedMidway > 0]).toEqual([multiset(expected), true])
})

it.each([
  ["days", {}, `the unit must be hour, day, week, month, quarter or year, not "days"`],
  ["day", { timeZone: "Europe/Berlinn" }, `timeZone must be a name such as`],
  ["day", { timeZone: "" }, `timeZone must be a name such as`],
  ["week", { weekStartsOn: 7 }, "weekStartsOn must be from 0"]
])("refuses %s with %j", async (unit, options, message) => {
  const windows = Window.calendar(timed([]), unit as "day", { ...options as {}, aggregate })
  expect(await Effect.runPromise(Effect.flip(Stream.runDrain(windows)))).toMatchObject({
    _tag: "GraphError",
    message: expect.stringContaining(message)
  })
})
