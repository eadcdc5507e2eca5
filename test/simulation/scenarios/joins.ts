/** Joins and keyed operators. No result's timestamp may be after its event time, or a window could miss it. */
import { Effect } from "effect"
import { Stream } from "effect-dataflow"
import { cases } from "../../operators/join/cases.ts"
import { flatten, multiset, type Scenario } from "../scenario.ts"

export default {
  weight: 18,
  quick: 75,
  generate(random) {
    const name = random.pick(Object.keys(cases))
    const { description, expected, stream } = cases[name](random, 8)
    const actual = Effect.map(
      Stream.runCollectEpochs(stream),
      (epochs) =>
        multiset(
          flatten(epochs).map(({ record, time }) =>
            stream.eventTime === undefined || (record as Record<string, number>)[stream.eventTime] >= time
              ? record
              : { late: record, time }
          )
        )
    )
    return { description: { name, description }, actual, expected: multiset(expected) }
  }
} satisfies Scenario
