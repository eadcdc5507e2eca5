import { Effect, Result, Schema, Stream as EffectStream } from "effect"
import { Container, Exchange, Loop, Operator, Stream, Timestamp } from "effect-dataflow"
import { describe, expect, it } from "vitest"
import { everywhere } from "../../support/deployments.ts"

const range = (length: number) => Array.from({ length }, (_, i) => i)
/** 0 to 29, ten at each of the times 0, 1 and 2. */
const numbers = Stream.fromIterable(range(30), { schema: Schema.Int, time: (n) => Math.floor(n / 10) })
const sorted = <A>(values: Iterable<A>) => [...values].map((value) => JSON.stringify(value)).sort()

/** The stream has exactly these [time, record] pairs, under every deployment. */
const gives = <A, E, T>(stream: Stream.Stream<A, E, never, T>, expected: (workers: number) => Array<readonly [T, A]>) =>
  everywhere((workers) =>
    Effect.map(Stream.runCollectEpochs(stream), (epochs) => {
      expect(sorted(epochs.flatMap(({ records, time }) => records.map((record) => [time, record])))).toEqual(
        sorted(expected(workers))
      )
    })
  )
const own = (ns: Array<number>) => ns.map((n) => [Math.floor(n / 10), n] as const)

describe("routing", () => {
  it("concat keeps times, and converts the second stream to the format of the first", () =>
    gives(
      Stream.concat(numbers, Stream.map(numbers, (n) => n)).pipe(Stream.exchange((n) => n)),
      () => own([...range(30), ...range(30)])
    ))

  it("broadcast gives every worker every record", () =>
    gives(Stream.broadcast(numbers), (workers) => range(workers).flatMap(() => own(range(30)))))

  it("exchange brings equal keys together, and numbers each sender's messages", () =>
    everywhere(() => {
      const homes = new Map<number, Set<number>>()
      const seen = Operator.sink(
        numbers,
        { name: "homes", contract: Exchange.byKey((n) => n % 7) },
        ({ context, input }) => {
          const expected = new Map<number, number>()
          return () =>
            input.forEach(({ records, sender, sequence }) => {
              expect(sequence).toBe(expected.get(sender) ?? 0)
              expected.set(sender, sequence + 1)
              for (const n of records) homes.set(n % 7, (homes.get(n % 7) ?? new Set<number>()).add(context.worker))
            })
        }
      )
      return Effect.map(
        Stream.runDrain(seen),
        () => expect([...homes.values()].map((set) => set.size)).toEqual(range(7).map(() => 1))
      )
    }))

  it("a distributor of one's own decides where whole batches go", () =>
    gives(
      Operator.unary(
        numbers,
        {
          name: "last",
          contract: Exchange.custom((container, { peers }) =>
            range(peers).map((i) => i === peers - 1 ? container : undefined)
          ),
          output: { schema: Schema.Int }
        },
        ({ context, input, output }) => () =>
          input.forEach((message) => output.session(message).giveAll(message.records.map(() => context.worker)))
      ),
      (workers) => range(30).map((n) => [Math.floor(n / 10), workers - 1])
    ))

  it("an empty container holds nothing up", () =>
    gives(
      Stream.fromBatches(
        ({ worker }) => worker === 0 ? [{ time: 0, container: [] }, { time: 1, container: [0] }] : [],
        {
          schema: Schema.Int,
          container: Container.array
        }
      ).pipe(Stream.exchange((n) => n)),
      () => [[1, 0]]
    ))

  it("a value used twice runs once", () =>
    everywhere(() => {
      let calls = 0
      const shared = Stream.map(numbers, (n) => (calls++, n))
      return Effect.map(Stream.runCollect(Stream.concat(Stream.filter(shared, (n) => n < 5), shared)), (all) => {
        expect([calls, all.length]).toEqual([30, 35])
      })
    }))
})

describe("splitting", () => {
  it("partition", () =>
    gives(Stream.partition(numbers, 3, (n) => n % 3)[1], () => own(range(30).filter((n) => n % 3 === 1))))
  it("branch", () => gives(Stream.branch(numbers, (n) => n > 4).whenFalse, () => own(range(5))))
  it("branchWhen", () =>
    gives(Stream.branchWhen(numbers, (time) => time === 1).whenTrue, () => own(range(20).slice(10))))

  const results = numbers.pipe(
    Stream.map((n) => n % 2 === 0 ? Result.succeed(n) : Result.fail(n)),
    Stream.flatMapSuccess((n) => n === 0 ? Result.fail(0) : Result.succeed(n)),
    Stream.mapSuccess((n) => n / 2),
    Stream.mapFailure((n) => `no ${n}`),
    Stream.splitResults({ success: Schema.Int })
  )
  it("successes", () =>
    gives(results.successes, () => own(range(30)).filter(([, n]) => n % 2 === 0 && n > 0).map(([t, n]) => [t, n / 2])))
  it("failures", () =>
    gives(
      results.failures,
      () => own(range(30)).filter(([, n]) => n % 2 === 1 || n === 0).map(([t, n]) => [t, `no ${n}`])
    ))

  it("tryMap diverts what throws", async () => {
    const parsed = Stream.tryMap(Stream.fromIterable(["1", "x", "3"], { schema: Schema.String }), (text) => {
      if (text === "x") throw new Error("not a number")
      return Number(text)
    })
    await gives(parsed.successes, () => [[0, 1], [0, 3]])
    await gives(parsed.failures, () => [[0, { record: "x", reason: "not a number" }]])
  })
})

describe("time", () => {
  it("delay", () =>
    gives(Stream.delay(numbers, (n, time) => time + n % 4), () => own(range(30)).map(([t, n]) => [t + n % 4, n])))
  it("delayBatch", () =>
    gives(Stream.delayBatch(numbers, (time) => 2 * time + 1), () => own(range(30)).map(([t, n]) => [2 * t + 1, n])))
  it("withTime", () =>
    gives(Stream.withTime(numbers), () => own(range(30)).map(([time, record]) => [time, { time, record }])))

  it("reclock moves batches to the next tick, and loses none after the last", () =>
    gives(
      Stream.reclock(numbers, Stream.fromIterable([1], { time: (tick) => tick })),
      () => own(range(30)).map(([t, n]) => [Math.max(t, 1), n])
    ))

  it("bigints", () =>
    everywhere(() =>
      Stream.fromIterable([1n, 2n ** 60n], { schema: Schema.BigInt, timestamp: Timestamp.bigint, time: (n) => n }).pipe(
        Stream.runCollectEpochs,
        Effect.map((epochs) =>
          expect(epochs).toEqual([{ time: 1n, records: [1n] }, { time: 2n ** 60n, records: [2n ** 60n] }])
        )
      )
    ))

  it("an order of one's own: a time is complete only when nothing that divides it is open", () =>
    everywhere(() => {
      const divides = Timestamp.make({
        name: "divides",
        schema: Schema.Int,
        minimum: 1,
        lessEqual: (a, b) => b % a === 0,
        compare: (a, b) => a - b
      })
      const done: Array<number> = []
      const source = Operator.source(
        { name: "steps", timestamp: divides, output: { schema: Schema.Int } },
        ({ context, output }) => {
          if (context.worker !== 0) return () => {}
          const open = Operator.capabilitySet(context, output, output.initial())
          for (const time of [2, 3, 6]) output.session(open.covering(time), time).give(time)
          open.downgrade([2])
          return Effect.as(
            context.fork(
              Effect.repeat(Effect.yieldNow, { until: () => done.length > 0 }).pipe(
                Effect.map(() => open.downgrade([]))
              )
            ),
            () => {}
          )
        }
      )
      return Operator.unary(
        source,
        { name: "order", contract: Exchange.gather, output: {} },
        ({ context, input, output }) => {
          const pending = Operator.notificator(context, [input], output)
          return () => {
            input.forEach((message) => pending.at(message))
            pending.forEach(({ time }) => done.push(time))
          }
        }
      ).pipe(Stream.runDrain, Effect.map(() => expect(done).toEqual([3, 2, 6])))
    }))
})

describe("loops", () => {
  const int = { schema: Schema.Int }

  it("stops after the given rounds", () =>
    gives(
      Loop.iterate(numbers, (current) => ({ next: Stream.map(current, (n) => n + 100), result: current }), {
        rounds: 3
      }),
      () => own(range(30)).flatMap(([t, n]) => [0, 100, 200].map((more) => [t, n + more] as const))
    ))

  it("nests, and counts rounds in each scope apart", () =>
    gives(
      Loop.iterate(Stream.fromIterable([2], int), (outer) => ({
        next: outer.pipe(Stream.filter((n) => n > 0), Stream.map((n) => n - 1)),
        result: Loop.iterate(outer, (inner) => ({
          next: inner.pipe(Stream.filter((n) => n > 0), Stream.map((n) => n - 1, int), Stream.exchange((n) => n)),
          result: Stream.map(Stream.withTime(inner), ({ record, time }) => [...time.flat(), record].join())
        }))
      })),
      () => ["0,0,0,2", "0,0,1,1", "0,0,2,0", "0,1,0,1", "0,1,1,0", "0,2,0,0"].map((text) => [0, text])
    ))

  it("feeds back in the root scope", () =>
    gives(
      Loop.feedback(
        Stream.fromIterable([1], int),
        { summary: (time) => time < 20 ? time + 10 : undefined },
        (current) => ({
          next: Stream.map(current, (n) => 2 * n),
          result: current
        })
      ),
      () => [[0, 1], [10, 2], [20, 4]]
    ))
})

describe("the general builder", () => {
  it("lets an output's frontier pass while an input that does not reach it is open", () =>
    everywhere(() => {
      const stuck = Operator.source({ name: "stuck", output: {} }, ({ output }) => (output.initial(), () => {}))
      const { shifted } = Operator.make(
        {
          name: "shift",
          inputs: { numbers, stuck },
          outputs: { shifted: { schema: Schema.Int }, other: {} },
          summaries: { numbers: { shifted: [(time) => time + 5] }, stuck: { other: [(time) => time] } }
        },
        ({ inputs, outputs }) => () =>
          inputs.numbers.forEach((message) => outputs.shifted.session(message).giveAll(message.records))
      )
      return Stream.toEpochs(shifted).pipe(
        EffectStream.take(3),
        EffectStream.runCollect,
        Effect.map((epochs) =>
          expect(epochs.map(({ records, time }) => [time, records.length])).toEqual([[5, 10], [6, 10], [7, 10]])
        )
      )
    }))
})

describe("a container that offers only a count", () => {
  const container = () => ({ name: "tally", count: (count: number) => count })
  const tallies = Stream.fromBatches(
    ({ worker }) => worker === 0 ? [{ time: 0, container: 5 }, { time: 1, container: 7 }] : [],
    { container }
  )

  it("goes through every operator that does not look at records", () =>
    everywhere(() => {
      const seen: Array<Array<number>> = []
      return Stream.concat(tallies, tallies).pipe(
        Loop.iterate(
          (current) => ({ next: current, result: Stream.branchWhen(current, ([, round]) => round === 1).whenTrue }),
          { rounds: 2 }
        ),
        Stream.delayBatch((time) => time + 1),
        Stream.mapBatch((count) => count * 2, { container }),
        Stream.inspectBatch(({ container, time }) => seen.push([time, container])),
        Stream.runDrain,
        Effect.map(() => expect(sorted(seen)).toEqual(sorted([[1, 10], [1, 10], [2, 14], [2, 14]])))
      )
    }))

  it("is refused by those that do", () =>
    everywhere(() =>
      Effect.map(Effect.flip(Stream.runDrain(Stream.map(tallies, (n) => n))), (error) => {
        expect(error.message).toBe(`map: it needs read, which the container "tally" lacks`)
      })
    ))
})

it("runs a chain of 5,000 operators", async () => {
  const chain = range(5000).reduce((stream) => Stream.inspectBatch(stream, () => {}), numbers)
  expect(await Effect.runPromise(Stream.runCollect(chain))).toEqual(range(30))
})
