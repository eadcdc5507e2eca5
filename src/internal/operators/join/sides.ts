/** The two inputs of a join: their keys made comparable, and the operator that reads them. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Value from "../../../Value.ts"
import { describeShape, shapeOf } from "../../value/shape.ts"
import { isMissing } from "../aggregate/cells.ts"
import { type AnyKey, columnOf, rankOf, typesOf } from "../aggregate/column.ts"
import { type AnyStream, asRows, type Batch, Loans, readerOf, type Side, sideOf } from "../keyed/batch.ts"
import { drive, type Emit, type Work } from "../keyed/drive.ts"
import type { AnyTime } from "../record/eventTimes.ts"
import { timeOf } from "../record/frontiers.ts"

export interface Both<A> {
  readonly left: A
  readonly right: A
}

export type Hand = keyof Both<unknown>

export const hands: ReadonlyArray<Hand> = ["left", "right"]

export const both = <A>(make: (hand: Hand) => A): Both<A> => ({ left: make("left"), right: make("right") })

export const otherHand = (hand: Hand): Hand => hand === "left" ? "right" : "left"

export interface Joining {
  readonly name: string
  readonly streams: Both<AnyStream>
  readonly sides: Both<Side>
  /** It fits the keys of both. */
  readonly keySchema: Schema.Schema<unknown>
  /** Whether a record that matches nothing is a result. */
  readonly outer: Both<boolean>
}

export interface AnyOptions {
  readonly name?: string | undefined
  readonly on: AnyKey | Both<AnyKey>
  readonly time?: AnyTime | Partial<Both<AnyTime | undefined>> | undefined
  readonly kind?: string | undefined
}

const forHand = <A>(option: A | Partial<Both<A>>, hand: Hand): A =>
  typeof option === "object" && option !== null && !Array.isArray(option) ? (option as Both<A>)[hand] : option as A

const onHand = <A>(hand: Hand, describe: () => A): A => {
  try {
    return describe()
  } catch (error) {
    throw new Error(`on the ${hand}, ${error instanceof Error ? error.message : String(error)}`, { cause: error })
  }
}

/** Several fields are compared by position, as their names may differ. If one is missing, so is the key. */
const positional = (key: AnyKey, stream: AnyStream): AnyKey => {
  if (!Array.isArray(key)) return key
  if (key.length === 1) return key[0]
  const { get, schema } = rankOf(key, stream)
  return Key.make((record: unknown) => {
    const parts = get(record) as ReadonlyArray<unknown>
    return parts.some(isMissing) ? null : parts
  }, Schema.NullOr(schema))
}

/** Keys of different types would match nothing, silently. */
const checkComparable = (keys: Both<AnyKey>, streams: Both<AnyStream>): void => {
  const parts = both((hand) => [keys[hand]].flat().map((part) => columnOf(part, streams[hand]).schema))
  if (parts.left.length !== parts.right.length) {
    throw new Error(`the left key has ${parts.left.length} parts, and the right key has ${parts.right.length}`)
  }
  parts.left.forEach((_, at) => {
    const { left, right } = both((hand) =>
      [...typesOf(parts[hand][at])].map((type) => type === "tuple" ? "list" : type)
    )
    if ([...left, ...right].includes("opaque") || left.some((type) => right.includes(type))) return
    throw new Error(`the keys can never be equal: ${left.join(" or ")} on the left, ${right.join(" or ")} on the right`)
  })
}

/** Checks the options that all joins have, and describes a join of one of these kinds. */
export const describeJoin = (
  what: string,
  kinds: ReadonlyArray<string>,
  streams: Both<AnyStream>,
  options: AnyOptions,
  describe: (joining: Joining) => AnyStream
): AnyStream => {
  const { kind = "inner", name = what, on, time } = options
  // An input that was refused has no Schema, and its problem is the one to report.
  return Operator.checked(name, streams.right.schema === undefined ? streams.right : streams.left, () => {
    if (!kinds.includes(kind)) throw new Error(`kind must be one of ${kinds.join(", ")}, not ${kind}`)
    const keys = both((hand) => forHand<AnyKey>(on, hand))
    const sides = both((hand) =>
      onHand(hand, () => sideOf(streams[hand], positional(keys[hand], streams[hand]), forHand(time, hand)))
    )
    checkComparable(keys, streams)
    const shapes = both((hand) => describeShape(shapeOf(sides[hand].keySchema)))
    const keySchema = shapes.left === shapes.right ? sides.left.keySchema : Value.Data
    return describe({ name, streams, sides, keySchema, outer: both((hand) => kind === hand || kind === "full") })
  })
}

/** The Schemas of a result's records, of which one is `null` if the other matched nothing. */
export const pairFields = ({ outer, sides }: Joining): Both<Schema.Schema<unknown>> =>
  both((hand) => outer[otherHand(hand)] ? Schema.NullOr(sides[hand].schema) : sides[hand].schema)

export const contractOf = ({ key }: Side): Exchange.Contract<unknown> => Exchange.byKey(key as Key.Key<unknown>)

/** One worker's share of a join. */
export interface Matcher {
  /** How many records it holds. */
  size(): number
  /** It releases the batch when it has done with it. */
  add(hand: Hand, batch: Batch): void
  run(frontiers: Both<number>, emit: Emit): Work
}

export const joined = (
  { name, sides, streams }: Joining,
  format: Operator.OutputFormat<unknown>,
  make: (context: Operator.Context<number>) => Matcher,
  exact: boolean = sides.left.timeOf === undefined && sides.right.timeOf === undefined
): AnyStream =>
  Operator.binary(
    streams.left,
    streams.right,
    { name, contracts: both((hand) => contractOf(sides[hand])), output: asRows(format) },
    ({ context, output, ...inputs }) =>
      Effect.map(Loans.make, (loans) => {
        const readers = both((hand) => readerOf(sides[hand], inputs[hand], loans))
        const matcher = make(context)
        context.reportSize(() => matcher.size())
        return drive(context, output, { exact, checked: false }, (emit) => {
          for (const hand of hands) inputs[hand].forEach((message) => matcher.add(hand, readers[hand](message)))
          return matcher.run(both((hand) => timeOf(inputs[hand])), emit)
        })
      })
  )
