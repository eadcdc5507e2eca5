/** A live dataflow with something of everything to show: a region, a loop, a slow effect, a hot key and bad rows. */
import { Effect, Layer, Schema, Stream as EffectStream } from "effect"
import { Checkpoint, Container, Dataflow, Loop, Sink, Source, Stream, Worker } from "effect-dataflow"

const Payment = Schema.Struct({ at: Schema.Number, merchant: Schema.String, card: Schema.Int, cents: Schema.Int })

const unreadable = (partition: string, line: number) =>
  new Source.RowError({
    source: partition,
    line,
    field: "cents",
    reason: `expected an integer, got "12,50"`,
    text: `{"merchant":"m-17","card":4821,"cents":"12,50"}`
  })

const payments = Source.make({
  name: "payments",
  schema: Payment,
  position: Schema.Int,
  endless: true,
  partitions: Effect.succeed(["payments.eu", "payments.us", "payments.apac"]),
  read: (partition, { from = 0 }) => {
    let position = from
    let chunks = 0
    return EffectStream.map(EffectStream.tick("100 millis"), () => {
      const at = Date.now()
      const records = Array.from({ length: Math.round(420 + 150 * Math.sin(at / 1500)) }, () => ({
        at,
        merchant: ++position % 4 === 0 ? `m-${position % 997}` : "m-1",
        card: position * 7919 % 50_000,
        cents: position * 31 % 10_000
      }))
      return { records, position, rejected: ++chunks % 45 === 0 ? [unreadable(partition, position)] : [] }
    })
  }
})

const discard = <A>(name: string) =>
  Sink.make({
    name,
    state: Schema.Null,
    open: () =>
      Effect.succeed({
        write: (_records: ReadonlyArray<A>) => Effect.void,
        prepare: Effect.succeed(null),
        commit: () => Effect.void,
        finish: Effect.void
      })
  })

const read = Stream.fromSource(payments, { eventTime: "at", disorder: "200 millis" })

const balances = Stream.stateMachine(read, {
  name: "running balance",
  key: "merchant",
  state: Schema.Int,
  initial: () => 0,
  step: (balance, { cents }) => [balance + cents, cents > 9000 ? [balance + cents] : []],
  schema: Schema.Int
})

const scored = Stream.region(read, "fraud", (all) =>
  all.pipe(
    Stream.filter(({ cents }) => cents > 9800, { name: "large amounts" }),
    Stream.tap(() => Effect.sleep("12 millis"), { name: "score with model" }),
    Stream.map(({ card }) => card, { name: "flag card", schema: Schema.Int })
  ))

const linked = Loop.iterate(read, (cards) => {
  const next = Stream.flatMap(cards, (p) => p.card % 8 === 0 && p.card > 0 ? [{ ...p, card: p.card / 8 }] : [], {
    name: "follow links",
    schema: Payment
  })
  return { next, result: next }
})

export const dataflow = Dataflow.make({
  name: "payments",
  sinks: {
    alerts: Stream.writeTo(scored, discard("alerts")),
    balances: Stream.writeTo(balances, discard("balances")),
    links: Stream.writeTo(linked, discard("linked cards")),
    rejects: Stream.writeTo(read.rejected, discard("dead letters"))
  }
})

export const layer = Layer.mergeAll(
  Container.layerColumnar,
  Worker.layerFibers(3),
  Checkpoint.layer(Checkpoint.memoryStore(), { every: "2 seconds" })
)
