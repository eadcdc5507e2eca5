import { Arbitrary, Effect, Schema } from "effect"
import { Exchange, Operator, Stream, Timestamp } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, it } from "vitest"

const run = Effect.runPromise
const failure = (check: Effect.Effect<void, Testing.LawError>) => run(Effect.flip(check))
const Small = Schema.Int.check(Schema.isBetween({ minimum: 0, maximum: 9 }))
const options = { seed: 1, runs: 40 }

/** Folds the records of each time on worker 0. */
const fold = (step: (state: number, record: number) => number) => (input: Stream.Stream<number>) =>
  Operator.unary(input, { name: "fold", contract: Exchange.gather, output: { schema: Schema.Int } }, (ports) => {
    const pending = Operator.notificator(ports.context, [ports.input], ports.output, () => ({ state: 0 }))
    return () => {
      ports.input.forEach((message) => {
        const held = pending.at(message)
        held.state = message.records.reduce(step, held.state)
      })
      pending.forEach((capability, { state }) => ports.output.session(capability).give(state))
    }
  })
const sum = fold((state, record) => state + record)
const sums = (epochs: ReadonlyArray<Stream.Epoch<number>>) =>
  epochs.map(({ records, time }) => ({ time, records: [records.reduce((a, b) => a + b)] }))

describe("dataflow properties", () => {
  it("pass a correct dataflow", async () => {
    expect(await run(Testing.sameEverywhere(Small, sum, options))).toBeUndefined()
    expect(await run(Testing.agreesWith(Small, sum, sums, options))).toBeUndefined()
  })

  it("shrink a disagreement with the model", async () => {
    const capped = await failure(
      Testing.agreesWith(Small, Stream.filter((n: number) => n < 7), (same) => same, options)
    )
    expect(capped.reason).toBe("at time 0, expected [7] but got []")
  })

  it("catch a dataflow that depends on arrival order, and replay the case", async () => {
    const last = fold((_, record) => record)
    const error = await failure(Testing.sameEverywhere(Small, last, { seed: 1 }))
    expect(error.reason).toMatch(/^at time \d+, expected \[\d\] but got \[\d\]$/)
    expect(error.message).toContain(`replay: ${error.replay}`)
    const again = await failure(Testing.sameEverywhere(Small, last, { replay: error.replay }))
    expect(again.message).toBe(error.message)
    expect(await run(Testing.sameEverywhere(Small, sum, { replay: error.replay }))).toBeUndefined()
  })

  it("catch an operator that drops its capability early", async () => {
    // It takes a later time's arrival to mean that the earlier ones are complete.
    const hasty = (stream: Stream.Stream<number>) =>
      Operator.unary(stream, { name: "hasty", contract: Exchange.gather, output: stream }, ({ input, output }) => {
        const held = new Map<number, Operator.Capability<number>>()
        return () => {
          input.forEach((message) => {
            if (!held.has(message.time)) held.set(message.time, output.retain(message))
            output.session(held.get(message.time)!).giveAll(message.records)
            for (const [time, capability] of held) if (time < message.time) capability.drop()
          })
          for (const [time, capability] of held) if (input.frontier.hasPassed(time)) capability.drop()
        }
      })
    const error = await failure(Testing.sameEverywhere(Small, hasty, { seed: 1 }))
    expect(error.reason).toMatch(/hasty failed on worker 0.*was used after it was dropped/)
  })
})

describe("timed inputs", () => {
  const lateness = async (disorder: number) => {
    const inputs = await run(Arbitrary.sampleEffect(Testing.timedInput(Small, { disorder }), { count: 60, seed: 1 }))
    return Math.max(
      ...inputs.flatMap((input) =>
        input.map(({ time }, i) => Math.max(time, ...input.slice(0, i).map((batch) => batch.time)) - time)
      )
    )
  }

  it("are as disordered as they may be, and no more", async () => {
    expect([await lateness(0), await lateness(2)]).toEqual([0, 2])
  })

  it("can be played at partially ordered times", async () => {
    const timestamp = Timestamp.product(Timestamp.number, Timestamp.number)
    const input = [{ time: [1, 0], records: ["a"] }, { time: [0, 1], records: ["b"] }] as const
    const epochs = await run(Stream.runCollectEpochs(Testing.fromTimedInput(input, { timestamp })))
    expect(new Set(epochs)).toEqual(new Set(input))
  })
})

describe("timestamp laws", () => {
  const small = Arbitrary.schema(Small)
  const pairs = { times: Arbitrary.all([small, small]), ...options }
  const product = Timestamp.product(Timestamp.number, Timestamp.round)

  it("hold for the built-in orders", async () => {
    const checks = [
      Testing.timestampLaws(Timestamp.number, { times: Arbitrary.schema(Schema.Int), ...options }),
      Testing.timestampLaws(Timestamp.bigint, { times: Arbitrary.map(small, BigInt), ...options }),
      Testing.timestampLaws(product, pairs)
    ]
    expect(await run(Effect.all(checks))).toHaveLength(3)
  })

  const faults: Record<string, Partial<typeof product>> = {
    "in a total order any two times are comparable": { total: true },
    "compare extends lessEqual": { compare: (a, b) => product.compare(b, a) },
    "compare is zero exactly for the same time": { compare: (a, b) => a[0] - b[0] },
    "the minimum is at or before every time": { minimum: [0, 1] },
    "join is the least upper bound": { lattice: { ...product.lattice!, join: () => [9, 9] } }
  }

  it.each(Object.entries(faults))("notice when it is not so that %s", async (law, fault) => {
    expect((await failure(Testing.timestampLaws({ ...product, ...fault }, pairs))).law).toBe(law)
  })
})
