import { Effect, Queue, Schema, Stream as EffectStream } from "effect"
import { Diagnostics, Sink, Source } from "effect-dataflow"
import { TestClock } from "effect/testing"
import { expect } from "vitest"

export const int = { schema: Schema.Int }
export const Event = Schema.Struct({ at: Schema.Number })

export const settle = Effect.repeat(Effect.yieldNow, { times: 30 })

/** Lets the test's clock run, with time for the dataflow between its steps. */
export const pass = (seconds: number, step = 5) =>
  Effect.replicateEffect(Effect.andThen(settle, TestClock.adjust(1000 * step)), seconds / step, { discard: true })
    .pipe(Effect.andThen(settle))

/** Every snapshot that a test looks at must fit the Schema after a trip through JSON. */
export const all = Effect.map(Diagnostics.Monitor.use((monitor) => monitor.snapshots), (snapshots) => {
  for (const one of snapshots) {
    const sent = Schema.decodeUnknownSync(Diagnostics.Snapshot)(JSON.parse(JSON.stringify(one)))
    expect(JSON.parse(JSON.stringify(one))).toEqual(sent)
  }
  return snapshots
})

export const latest = Effect.map(all, (snapshots) => snapshots.at(-1)!)

export const named = (snapshot: Diagnostics.Snapshot, name: string) =>
  snapshot.operators.find((operator) => operator.name === name)!

export const stuckSink = Sink.make<unknown, void>({
  name: "database",
  state: undefined,
  open: () =>
    Effect.succeed({ write: () => Effect.never, prepare: Effect.void, commit: () => Effect.void, finish: Effect.void })
})

/** A source that never ends, whose partitions give what the test tells them to, and say what backlog it tells them. */
export const puppet = Effect.fnUntraced(function*(...names: Array<string>) {
  const queues = yield* Effect.forEach(names, () => Queue.unbounded<Source.Chunk<typeof Event.Type, number>>())
  const backlogs = new Map<string, (amount: number) => void>()
  let position = 0
  return {
    source: Source.make({
      name: "events",
      schema: Event,
      position: Schema.Int,
      endless: true,
      partitions: Effect.succeed(names),
      read: (name, { backlog }) => {
        backlogs.set(name, backlog!)
        return EffectStream.fromQueue(queues[names.indexOf(name)])
      }
    }),
    give: (name: string, times: Array<number>, rejected: Array<Source.RowError> = []) =>
      Effect.suspend(() =>
        Queue.offer(queues[names.indexOf(name)], {
          records: times.map((at) => ({ at })),
          rejected,
          position: ++position
        })
      ).pipe(Effect.andThen(settle)),
    backlog: (name: string, amount: number) => Effect.map(settle, () => backlogs.get(name)!(amount))
  }
})
