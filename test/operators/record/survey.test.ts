import { survey } from "effect-dataflow/internal/operators/record/survey"
import { expect, it } from "vitest"
import { random } from "../../support/random.ts"

it("finds the range of event times, and whether any is invalid or late, as a look at each one does", () => {
  const verdicts = new Set<boolean>()
  for (let seed = 0; seed < 2000; seed++) {
    const rng = random(seed)
    const [disorder, delay] = [rng.pick([0, 50, 300, Infinity]), rng.pick([1, 50, 300])]
    const times = rng.list(400, (at) => at - (rng.below(10) === 0 ? rng.below(delay) : 0))
    if (times.length > 0 && rng.below(2) === 0) {
      const at = rng.below(times.length)
      times[at] = rng.pick([NaN, Infinity, -Infinity, 9e15, at + 40, at - 51, at - 301, -1000])
    }
    const valid = times.filter((time) => Math.abs(time) <= 8.64e15)
    let latest = -Infinity
    const orderly = valid.length === times.length
      && times.every((time) => time >= (latest = Math.max(latest, time)) - disorder)
    verdicts.add(orderly)
    expect(survey(Float64Array.from(times), disorder), `seed ${seed}`)
      .toMatchObject({ orderly, least: Math.min(...valid), greatest: Math.max(...valid) })
  }
  expect(verdicts.size).toBe(2)
})
