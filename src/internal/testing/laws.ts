/** Turning a property into a `LawError`, and the laws of timestamps. */
import * as Arbitrary from "effect/Arbitrary"
import * as Effect from "effect/Effect"
import * as Formatter from "effect/Formatter"
import * as Schema from "effect/Schema"
import type { Timestamp } from "../../Timestamp.ts"
import * as Wire from "../../Wire.ts"
import { codecOf } from "../value/index.ts"

/** A law does not hold. */
export class LawError extends Schema.TaggedError<LawError>()("LawError", {
  law: Schema.String,
  reason: Schema.String,
  /** The smallest failing case that was found, formatted. */
  counterexample: Schema.String,
  /** Pass it as the `replay` option to run that case again. */
  replay: Schema.optional(Schema.String)
}) {
  override get message(): string {
    const replay = this.replay === undefined ? "" : `\nreplay: ${this.replay}`
    return `the law "${this.law}" is broken: ${this.reason}\ncounterexample: ${this.counterexample}${replay}`
  }
}

/** How hard to look for a counterexample. */
export interface CheckOptions {
  /** The default is 100. */
  readonly runs?: number | undefined
  /** Fixes the cases, which otherwise differ each time. */
  readonly seed?: string | number | undefined
  /** From a `LawError`: runs exactly that case again. */
  readonly replay?: string | undefined
}

export interface Breach {
  readonly law: string
  readonly reason: string
}

export const check = <A, R>(
  cases: Arbitrary.Arbitrary<A>,
  { replay, runs = 100, seed }: CheckOptions,
  property: (input: A) => Effect.Effect<void, Breach, R>
): Effect.Effect<void, LawError, R> =>
  Effect.gen(function*() {
    const result = yield* Arbitrary.checkEffect(cases, (input) => Effect.as(property(input), true), {
      runs,
      seed,
      replay,
      maxShrinks: 1000
    })
    if (result._tag === "Passed") return
    // Replaying a case that now holds is how a fix is confirmed.
    if (result._tag === "ReplayMismatch" && result.reason === "PropertyPassed") return
    if (result._tag === "Falsified" && result.failure._tag === "PropertyError") {
      const counterexample = Formatter.format(result.shrunkInput)
      return yield* new LawError({ ...result.failure.error, counterexample, replay: result.replay })
    }
    const reason = Arbitrary.formatCheckFailure(result) ?? result._tag
    return yield* new LawError({ law: "cases can be generated", reason, counterexample: "none" })
  })

const lawsOf = <T>(timestamp: Timestamp<T>): Record<string, (a: T, b: T, c: T) => boolean> => {
  const { initial, lattice, minimum, schema, total } = timestamp
  const before = (a: T, b: T): boolean => timestamp.lessEqual(a, b)
  const order = (a: T, b: T): number => Math.sign(timestamp.compare(a, b))
  const roundTrip = (time: T): T => {
    const writer = new Wire.Writer()
    codecOf(schema).write(writer, time)
    return codecOf(schema).read(new Wire.Reader(writer.written())) as T
  }
  return {
    "lessEqual is reflexive": (a) => before(a, a),
    "lessEqual is transitive": (a, b, c) => !(before(a, b) && before(b, c)) || before(a, c),
    "the minimum is at or before every time": (a) => before(minimum, a) && before(minimum, initial),
    "compare is zero exactly for the same time": (a, b) => (order(a, b) === 0) === (before(a, b) && before(b, a)),
    "compare is antisymmetric": (a, b) => order(a, b) + order(b, a) === 0,
    "compare is transitive": (a, b, c) => !(order(a, b) <= 0 && order(b, c) <= 0) || order(a, c) <= 0,
    "compare extends lessEqual": (a, b) => !before(a, b) || order(a, b) <= 0,
    "in a total order any two times are comparable": (a, b) => !total || before(a, b) || before(b, a),
    "join is the least upper bound": (a, b, c) => {
      if (lattice === undefined) return true
      const join = lattice.join(a, b)
      return before(a, join) && before(b, join) && (!(before(a, c) && before(b, c)) || before(join, c))
    },
    "meet is the greatest lower bound": (a, b, c) => {
      if (lattice === undefined) return true
      const meet = lattice.meet(a, b)
      return before(meet, a) && before(meet, b) && (!(before(c, a) && before(c, b)) || before(c, meet))
    },
    "a time survives its Schema's encoding": (a) => order(roundTrip(a), a) === 0
  }
}

/** Checks the order, its `compare`, its lattice and its Schema. Give `times` if the Schema allows more than times. */
export const timestampLaws = <T>(
  timestamp: Timestamp<T>,
  options: CheckOptions & { readonly times?: Arbitrary.Arbitrary<T> | undefined } = {}
): Effect.Effect<void, LawError> =>
  Effect.suspend(() => {
    const time = options.times ?? Arbitrary.schema(timestamp.schema) as Arbitrary.Arbitrary<T>
    const laws = Object.entries(lawsOf(timestamp))
    return check(Arbitrary.array(time, { minLength: 1, maxLength: 5 }), options, (generated) => {
      const times = [...generated, timestamp.minimum]
      const triples = times.flatMap((a) => times.flatMap((b) => times.map((c): [T, T, T] => [a, b, c])))
      for (const [law, holds] of laws) {
        try {
          const broken = triples.find((triple) => !holds(...triple))
          if (broken !== undefined) return Effect.fail({ law, reason: `it fails for ${Formatter.format(broken)}` })
        } catch (error) {
          return Effect.fail({ law, reason: `it throws ${String(error)}` })
        }
      }
      return Effect.void
    })
  })
