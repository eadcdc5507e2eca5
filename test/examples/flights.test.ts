import { Effect } from "effect"
import { Stream } from "effect-dataflow"
import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { job } from "../../examples/flights/job.ts"
import { deployment } from "../support/deployments.ts"

const file = "node_modules/vega-datasets/data/flights-20k.json"

const naive = () => {
  const flights: Array<{ date: string; delay: number; origin: string }> = JSON.parse(readFileSync(file, "utf8"))
  const days = new Map<string, Map<string, { day: string; origin: string; late: number; minutes: number }>>()
  for (const { date, delay, origin } of flights.filter((flight) => flight.delay > 15)) {
    const day = date.slice(0, 10).replaceAll("/", "-")
    const origins = days.get(day) ?? days.set(day, new Map()).get(day)!
    const { late = 0, minutes = 0 } = origins.get(origin) ?? {}
    origins.set(origin, { day, origin, late: late + 1, minutes: minutes + delay })
  }
  return [...days.values()].flatMap((origins) =>
    [...origins.values()].sort((a, b) => b.late - a.late || (a.origin < b.origin ? -1 : 1)).slice(0, 3)
  )
}

it.each([["array", 1], ["columnar", 3]] as const)(
  "ranks airports as a naive count does, in %s on %i",
  async (kind, workers) => {
    const { ranks } = job({ file, format: "json", disorderMinutes: 0 }).outputs
    expect(await Effect.runPromise(Effect.provide(Stream.runCollect(ranks), deployment(kind, workers)))).toEqual(
      naive()
    )
  }
)
