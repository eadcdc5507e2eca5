/** A library with a container and a stateful operator of its own, and its property tests. */
import { Effect, Schema } from "effect"
import { Container, Exchange, Operator, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"

/** Keeps records in pages of eight. */
export const paged = <A>(schema: Schema.Schema<A> | undefined, options: Container.Options) =>
  Container.make(schema, options, {
    name: "paged",
    fromRecords: (records) =>
      Array.from({ length: Math.ceil(records.length / 8) }, (_, page) => records.slice(8 * page, 8 * page + 8)),
    count: (pages) => pages.reduce((sum, page) => sum + page.length, 0),
    read: (pages) => pages.flat()
  })

/** Gives the highest score of each time that beats all earlier times'. */
export const records = <A>(score: (record: A) => number) => <E, R, T>(self: Stream.Stream<A, E, R, T>) =>
  Stream.map(self, score, { schema: Schema.Number }).pipe(
    Operator.unary(
      { name: "records", contract: Exchange.gather, output: { schema: Schema.Number } },
      ({ context, input, output }) => {
        let best = -Infinity
        const pending = Operator.notificator(context, [input], output, (): Array<number> => [])
        return () => {
          input.forEach((message) => pending.at(message).push(...message.records))
          pending.forEach((capability, scores) => {
            if (Math.max(...scores) > best) output.session(capability).give(best = Math.max(...scores))
          })
        }
      }
    )
  )

const Jump = Schema.Struct({ athlete: Schema.String, height: Schema.Int })
type Jump = typeof Jump.Type

const model = (epochs: ReadonlyArray<Stream.Epoch<Jump>>) => {
  const highest = epochs.map((epoch) => Math.max(...epoch.records.map((jump) => jump.height)))
  return epochs.map(({ time }, i) => ({
    time,
    records: highest[i]! > Math.max(...highest.slice(0, i)) ? [highest[i]!] : []
  }))
}

const options = { runs: 20, seed: 1, containers: { paged: Container.layer("paged", paged) } }
await Effect.gen(function*() {
  yield* Testing.containerLaws(Jump, paged, { runs: 20 })
  yield* Testing.builderLaws(Jump, paged, { runs: 20 })
  yield* Testing.agreesWith(Jump, records((jump) => jump.height), model, options)
  const wrong = yield* Effect.flip(Testing.agreesWith(Jump, records((jump) => -jump.height), model, options))
  console.log(wrong._tag)
}).pipe(Effect.runPromise)
