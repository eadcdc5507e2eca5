/** Enough keys for the paths that work in bulk, and for keys to be kept from one window to the next. */
import { Effect, Schema } from "effect"
import { Aggregate, Allocation, Stream, Window } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import { expect, it } from "vitest"
import { scratch } from "../../io/files/support.ts"
import { deployment } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"

const Hit = Schema.Struct({ at: Schema.Int, user: Schema.String, status: Schema.Int, amount: Schema.Number })
const { below } = random(1)
// The users change half way, so ids go to other keys. An infinite sum has more to it than its floats.
const hits = Array.from({ length: 40_000 }, (_, at) => ({
  at,
  user: below(4) === 0 ? `visitor ${at}` : `${at < 20_000 ? "a" : "b"}${below(1500)}`,
  status: below(5),
  amount: at % 9001 < 9 ? Infinity : below(100) / 4
}))
const { file } = scratch()
// Each worker has a file, and so has keys that are another's.
const paths = [0, 1, 2].map((part) =>
  file(
    ["at,user,status,amount", ...hits.filter(({ at }) => at % 3 === part).map((hit) => Object.values(hit).join())].join(
      "\n"
    )
  )
)

const totals = new Map<string, [count: number, sum: number, most: number]>()
for (const { amount, at, user } of hits.filter(({ status }) => status < 3)) {
  const key = `${at - at % 5000} ${user}`
  const [count, sum, most] = totals.get(key) ?? [0, 0, 0]
  totals.set(key, [count + 1, sum + amount, Math.max(most, amount)])
}

it.each([["columnar", 1, 2048], ["columnar", 3, 300], ["array", 2, 1000]] as const)(
  "totals thousands of keys in each window (%s, %i workers)",
  async (container, workers, batchSize) => {
    const rows = await Stream.fromSource(Files.csv(paths, Hit), { eventTime: "at" }).pipe(
      Stream.filter((hit) => hit.status < 3),
      Window.tumbling(5000, {
        key: "user",
        aggregate: { count: Aggregate.count, sum: Aggregate.sum("amount"), most: Aggregate.max("amount") }
      }),
      Stream.runCollect,
      // The reader leases its chunks, and one that is used after its release fails under checking.
      Effect.provide([deployment(container, workers, batchSize), Allocation.layerChecking]),
      Effect.runPromise
    )
    expect(rows.map(({ count, most, start, sum, user }) => `${start} ${user} ${[count, sum, most].join()}`).sort())
      .toEqual(Array.from(totals, ([key, total]) => `${key} ${total.join()}`).sort())
  }
)
