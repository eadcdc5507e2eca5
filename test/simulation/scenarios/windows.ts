/** A source with disorder into a window of any kind, against the naive model. Early results leave final ones alone. */
import { Effect } from "effect"
import { Stream } from "effect-dataflow"
import {
  expectedRows,
  generatePartitions,
  generateShape,
  sortOut,
  sourceOf,
  windowOf
} from "../../operators/window/oracle.ts"
import { multiset, type Scenario } from "../scenario.ts"

export default {
  weight: 6,
  generate(random) {
    const [shape, partitions] = [generateShape(random), generatePartitions(random)]
    const [disorder, early] = [random.pick([0, 1, 4, 100]), random.pick([undefined, undefined, 1])]
    const { late, onTime } = sortOut(partitions, disorder)
    const events = Stream.fromSource(sourceOf(partitions), { eventTime: "at", disorder })
    const rows = windowOf(events, shape, early).pipe(
      Stream.filter((row) => row.final !== false),
      Stream.map((row): unknown => ({ ...row, final: undefined }))
    )
    return {
      description: { shape, disorder, early, partitions },
      actual: Effect.map(
        Stream.runCollect(Stream.concat(rows, Stream.map(events.late, (event): unknown => event))),
        multiset
      ),
      expected: multiset([...expectedRows(onTime, shape), ...late])
    }
  }
} satisfies Scenario
