/** What the laws of containers are tried on: many small generated cases, and a few at the engine's scale. */
import * as Arbitrary from "effect/Arbitrary"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { boundaryRecords } from "./boundaries.ts"
import { between } from "./inputs.ts"

export interface Case<A> {
  /** Each record is pushed `repeat` times in a row, so that runs and dictionaries arise. */
  readonly pushes: ReadonlyArray<{ readonly record: A; readonly repeat: number; readonly target: number }>
  readonly batchSize: number
  readonly parts: number
  readonly checking: boolean
  /** Picks which bytes are cut or flipped. */
  readonly damage: number
}

export const smallCases = <A>(record: Arbitrary.Arbitrary<A>): Arbitrary.Arbitrary<Case<A>> =>
  Arbitrary.all({
    pushes: Arbitrary.array(Arbitrary.all({ record, repeat: between(1, 9), target: between(0, 3) })),
    batchSize: between(1, 48),
    parts: between(1, 4),
    checking: Arbitrary.schema(Schema.Boolean),
    damage: between(0, 65535)
  })

/** A case whose size is its point, so that it is neither generated nor shrunk. Only its records are drawn. */
export interface LargeCase {
  readonly name: string
  /** It is left out of checks with fewer runs, which are meant to be quick. */
  readonly leastRuns: number
  readonly batchSize: number
  readonly samples: number
  /** How often each record is pushed in a row, in turn. */
  readonly repeats: ReadonlyArray<number>
  readonly boundaries?: true
}

/** Each is just past what 8 bits, the engine's usual batch or 16 bits can count. */
export const largeCases: ReadonlyArray<LargeCase> = [
  { name: "a run of 257 equal records", leastRuns: 5, batchSize: 2048, samples: 2, repeats: [257, 1] },
  { name: "boundary values", leastRuns: 5, batchSize: 2048, samples: 2, repeats: [1], boundaries: true },
  { name: "runs that fill a batch", leastRuns: 10, batchSize: 2048, samples: 4, repeats: [2048, 256, 1000, 1] },
  { name: "2,100 different records", leastRuns: 10, batchSize: 4096, samples: 2100, repeats: [1] },
  { name: "a run of 65,537 equal records", leastRuns: 100, batchSize: 2 ** 17, samples: 2, repeats: [65_537, 1] }
]

/** Boundary values need the Schema, which is not given when the records come from somewhere else. */
export const drawLargeCase = <A>(
  { batchSize, boundaries, repeats, samples }: LargeCase,
  record: Arbitrary.Arbitrary<A>,
  schema: Schema.Schema<A> | undefined,
  seed: string | number
): Effect.Effect<Case<A>, unknown> =>
  Effect.map(Arbitrary.sampleEffect(record, { count: samples, seed }), (drawn) => {
    const records = boundaries && schema !== undefined ? boundaryRecords(schema, drawn) : drawn
    const pushes = records.map((record, at) => ({ record, repeat: repeats[at % repeats.length], target: at % 3 }))
    return { pushes, batchSize, parts: 3, checking: false, damage: 12_345 }
  })
