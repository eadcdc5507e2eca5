import { Effect, Schema } from "effect"
import { Dataflow, Exchange, Loop, Operator, Stream } from "effect-dataflow"
import { expect, it } from "vitest"
import { everywhere } from "../../support/deployments.ts"

const Row = Schema.Struct({ id: Schema.Int, tag: Schema.String })
const rows = Array.from({ length: 200 }, (_, id) => ({ id, tag: `t${id % 7}` }))
const ascending = (a: number, b: number) => a - b

it("maps, filters and exchanges", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const ids = yield* Stream.fromIterable(rows, { schema: Row }).pipe(
        Stream.filter((row) => row.id % 3 !== 0),
        Stream.exchange("tag"),
        Stream.flatMap((row) => [row.id, -row.id]),
        Stream.map((id) => id * 2),
        Stream.runCollect
      )
      const expected = rows.filter((row) => row.id % 3 !== 0).flatMap((row) => [row.id * 2, row.id * -2])
      expect(ids.sort(ascending)).toEqual(expected.sort(ascending))
    })
  ))

it("iterates until nothing goes round", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const collatz = (n: number) => n % 2 === 0 ? n / 2 : 3 * n + 1
      const seen = yield* Stream.fromIterable([6, 7], { schema: Schema.Int }).pipe(
        Loop.iterate((current) => ({
          next: current.pipe(
            Stream.filter((n) => n > 1),
            Stream.map(collatz, { schema: Schema.Int }),
            Stream.exchange((n) => n)
          ),
          result: current
        })),
        Stream.runCollect
      )
      const path = (n: number): Array<number> => n === 1 ? [1] : [n, ...path(collatz(n))]
      expect(seen.sort(ascending)).toEqual([...path(6), ...path(7)].sort(ascending))
    })
  ))

it("is fed and read through handles, one complete time after another", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const input = Dataflow.input({ schema: Row })
      const sizes = Operator.unary(
        input,
        { name: "size", contract: Exchange.gather, output: { schema: Schema.Int } },
        ({ context, input, output }) => {
          const pending = Operator.notificator(context, [input], output, () => ({ size: 0 }))
          return () => {
            input.forEach((message) => pending.at(message).size += message.count)
            pending.forEach((capability, { size }) => output.session(capability).give(size))
          }
        }
      )
      const { inputs, outputs, await: end } = yield* Dataflow.start(
        Dataflow.make({ inputs: { input }, outputs: { sizes } })
      )
      yield* inputs.input.sendAll(rows)
      yield* inputs.input.send(rows[0], { time: 5 })
      yield* inputs.input.advanceTo(1)
      yield* outputs.sizes.awaitPast(0)
      expect(String(yield* Effect.flip(outputs.sizes.awaitPast(NaN)))).toMatch(/NaN is not a time/)
      expect(yield* outputs.sizes.takeEpochs).toEqual([{ time: 0, records: [200] }])
      yield* inputs.input.close
      yield* end
      expect(yield* outputs.sizes.takeEpochs).toEqual([{ time: 5, records: [1] }])
    })
  ))
