/**
 * Values of every kind through a durable input's log, into a view and two sinks. After a crash the client sends its
 * unacknowledged write again, and no earlier one, so those must come back from the checkpoint or the log.
 */
import { Effect } from "effect"
import { Aggregate, Collection, Dataflow, Stream, View } from "effect-dataflow"
import { makeDisk, survives } from "../../driver/support.ts"
import { exactly } from "../../support/schemas.ts"
import { beat, dealOut, generateLives, keepingPublished, live } from "../lives.ts"
import { multiset, type Scenario } from "../scenario.ts"
import { generateValued, groupBy } from "../valued.ts"

export default {
  weight: 0.7,
  quick: 3,
  generate(random) {
    const { description, keyName, records, schema } = generateValued(random)
    const writes = dealOut(random, records, 6).flat()
    const lives = generateLives(random).map((life) => ({
      ...life,
      beats: life.beats + 1,
      victim: random.below(2),
      /** It stops without a checkpoint after so many writes, if it has not crashed. */
      most: life.hazards === Infinity ? Infinity : 1 + random.below(4)
    }))
    const updates = (some: typeof records) => some.map((record) => [record, 1] as const)
    const spelled = (all: ReadonlyArray<unknown>) => all.map((one) => exactly(one)).sort()

    const actual = Effect.gen(function*() {
      const disks = [makeDisk<unknown>(), makeDisk<unknown>()]
      const rows = Collection.input({ schema })
      const flow = Dataflow.make({
        inputs: { rows },
        outputs: { counts: Collection.aggregate(rows, { key: "key", aggregate: { count: Aggregate.count } }) },
        sinks: {
          all: Stream.writeTo(rows, disks[0].sink, { name: "all" }),
          odd: Stream.writeTo(Collection.filter(rows, ({ n }) => n % 2 === 1), disks[1].sink, { name: "odd" })
        }
      })
      let acknowledged = 0
      let counts: Array<unknown> = []
      const serve = Effect.fnUntraced(function*(most: number) {
        const app = yield* Dataflow.start(flow)
        const view = yield* View.make(app.outputs.counts)
        for (const write of writes.slice(acknowledged, acknowledged + most)) {
          yield* app.write({ rows: updates(write) }, { id: `write ${acknowledged}` })
          acknowledged++
          yield* Effect.sleep(beat)
        }
        if (most < Infinity) return
        yield* app.checkpoint
        counts = (yield* view.entries).map(([{ count, key }, copies]) => [keyName(key), count, copies])
      }, Effect.scoped)
      for (const life of lives) {
        disks.forEach((disk, at) => disk.crashAfter(at === life.victim ? life.hazards : Infinity, life.fault))
        yield* keepingPublished(live(survives(serve(life.most)), disks[0].store, life, { stopTimeout: 0 }), disks)
      }
      return [multiset(counts), ...disks.map(({ published }) => spelled(published))]
    })
    return {
      description: { input: description, writes: writes.map((write) => write.map(({ n }) => n)), lives },
      hasLives: true,
      actual,
      expected: [
        multiset(groupBy(records, ({ key }) => keyName(key)).map((own) => [keyName(own[0].key), own.length, 1])),
        spelled(updates(records)),
        spelled(updates(records.filter(({ n }) => n % 2 === 1)))
      ]
    }
  }
} satisfies Scenario
