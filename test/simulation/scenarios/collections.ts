/** Programs over collections, with nested and mutually recursive loops, against recomputation at every time. */
import { Effect } from "effect"
import { Stream } from "effect-dataflow"
import { generateCase, generateProgram } from "../../operators/collection/programs.ts"
import type { Scenario } from "../scenario.ts"

export default {
  weight: 1.5,
  generate(random) {
    const { contents, description, expected, rows } = generateCase(
      random,
      generateProgram(random),
      random.below(4) === 3
    )
    return { description, actual: Effect.map(Stream.runCollectEpochs(rows), contents), expected }
  }
} satisfies Scenario
