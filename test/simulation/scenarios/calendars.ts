/** Calendar windows around a change of the clocks, with quantiles, distinct counts and variances, through crashes. */
import { Effect, Schema } from "effect"
import { Aggregate, Window } from "effect-dataflow"
import { changes, labeller, STEP } from "../../operators/window/zones.ts"
import { dealOut, generateLives, play, published } from "../lives.ts"
import { multiset, type Scenario } from "../scenario.ts"
import { groupBy } from "../valued.ts"

const Request = Schema.Struct({ at: Schema.Int, host: Schema.String, user: Schema.Int, millis: Schema.Int })
type Request = typeof Request.Type

const total = (numbers: ReadonlyArray<number>) => numbers.reduce((sum, n) => sum + n, 0)

const summarize = (group: ReadonlyArray<Request>, q: number) => {
  const [values, n] = [group.map(({ millis }) => millis).sort((a, b) => a - b), group.length]
  return {
    n,
    users: new Set(group.map(({ user }) => user)).size,
    quantile: values.find((_, i) => i + 1 >= q * n)!,
    // Both sides of the division are exact, so it is rounded once.
    variance: n < 2 ? null : (n * total(values.map((x) => x * x)) - total(values) ** 2) / (n * (n - 1))
  }
}

/** The true figure, if the estimate is as near to it as is promised: exact up to a limit, and then within a share. */
const within = (estimate: number, truth: number, exactUpTo: number, share: number) =>
  Math.abs(truth) > exactUpTo && Math.abs(estimate - truth) <= share * Math.abs(truth) ? truth : estimate

export default {
  weight: 0.7,
  quick: 4,
  generate(random) {
    const [timeZone, day] = random.pick(changes)
    const unit = random.pick(["day", "day", "week", "month", "quarter", "year"] as const)
    const [q, largest] = [random.pick([0.5, 0, 0.25, 0.875, 1]), random.pick([100, 20_000])]
    const request = (): Request => ({
      at: Date.parse(day) + (random.below(300) - 150) * STEP - random.below(2),
      host: random.pick(["a", "b"]),
      user: random.below(12),
      millis: random.below(largest) - 20
    })
    const few = [...random.list(15, request), ...random.list(15, request)]
    // One request from so many users that their sketch stops being a list.
    const crowd = few.slice(0, Number(random.below(20) === 19))
      .flatMap((one) => Array.from({ length: 700 }, (_, i) => ({ ...one, user: one.user * 1000 + i, millis: i })))
    const requests = [...few, ...crowd].sort((a, b) => a.at - b.at)
    const partitions = dealOut(random, requests, crowd.length > 0 ? 150 : 6)
    const lives = generateLives(random).map((life) => crowd.length > 0 ? { ...life, batchSize: 64 } : life)

    const label = labeller(timeZone, unit)
    const named = requests.map((one) => ({ ...one, name: `${label(one.at)} ${one.host}` }))
    const truths = new Map(groupBy(named, ({ name }) => name).map((group) => [group[0].name, summarize(group, q)]))
    const windows = Window.calendar(play(Request, partitions), unit, {
      timeZone,
      key: "host",
      aggregate: {
        n: Aggregate.count,
        users: Aggregate.approxDistinct("user"),
        quantile: Aggregate.quantile("millis", q),
        variance: Aggregate.variance("millis")
      }
    })
    const actual = Effect.map(
      published(windows, lives),
      (rows) =>
        multiset(rows.map(({ end, host, n, quantile, start, users, variance }) => {
          const name = `${label(start)} ${host}`
          const truth = truths.get(name)
          const isWhole = [start - 1, end - 1, end].every((time, i) => (label(time) === label(start)) === (i === 1))
          if (truth === undefined || !isWhole) return { host, start, end }
          return [name, {
            n,
            variance,
            users: within(users, truth.users, 512, 0.06),
            quantile: within(quantile, truth.quantile, 128, 0.01)
          }]
        }))
    )
    return {
      description: { timeZone, unit, q, few, crowd: crowd.length, partitions: partitions.length, lives },
      hasLives: true,
      actual,
      expected: multiset([...truths])
    }
  }
} satisfies Scenario
