/** The input: every key once, and then changes to one key in a hundred at a time. */
import { Effect, Queue, Schema, Stream as EffectStream } from "effect"
import { Source, Stream } from "effect-dataflow"
import { makeRng } from "../harness.ts"

export const rounds = 30
const chunk = 20_000

/** A key's total goes from `before` to one more. A key that is new has none. */
export const Change = Schema.Struct({ at: Schema.Int, key: Schema.Int, before: Schema.Int })
export type Change = typeof Change.Type

/** Makes changes, and knows what they add up to. */
export class Changes {
  count = 0
  private at = 0
  readonly keys: number
  private readonly totals: Int32Array
  private readonly rng = makeRng()
  private hot: Array<number> = []

  constructor(keys: number) {
    this.keys = keys
    this.totals = new Int32Array(keys)
  }

  *everyKey(): Iterable<Array<Change>> {
    const { keys } = this
    for (let from = 0; from < keys; from += chunk) {
      yield this.of(Array.from({ length: Math.min(chunk, keys - from) }, (_, i) => from + i))
    }
  }

  /** Chooses the next hundredth of the keys, from all over. */
  rotate(): void {
    const chosen = new Set<number>()
    while (chosen.size < this.keys / 100) chosen.add(this.rng() % this.keys)
    this.hot = [...chosen]
  }

  round(): Array<Change> {
    return this.of(this.hot)
  }

  private of(chosen: ReadonlyArray<number>): Array<Change> {
    const at = this.at++
    this.count += chosen.length
    return chosen.map((key) => ({ at, key, before: this.totals[key]++ }))
  }
}

/** A source that the benchmark hands chunks to, and that says when it has taken each. */
export const makeFeed = () => {
  const queue = Effect.runSync(Queue.bounded<Array<Change> | undefined>(0))
  let position = 0
  const source = Source.make({
    name: "changes",
    schema: Change,
    position: Schema.Int,
    partitions: Effect.succeed(["only"]),
    read: () =>
      EffectStream.fromEffectRepeat(Queue.take(queue)).pipe(
        EffectStream.takeWhile((records) => records !== undefined),
        EffectStream.map((records) => ({ records, position: ++position }))
      )
  })
  /** `undefined` ends the input. */
  const give = (records: Array<Change> | undefined) => Effect.asVoid(Queue.offer(queue, records))
  return { changes: Stream.fromSource(source, { eventTime: "at" }), give }
}
