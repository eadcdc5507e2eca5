/**
 * A program that changes between a crash and its resumption. A change that needs a remedy is first tried without, and
 * must be refused by name with the store untouched. What starts empty must have just the records that are read from then.
 */
import { BigDecimal, Effect, Schema } from "effect"
import { Aggregate, type Checkpoint, Keyed, Stream } from "effect-dataflow"
import { isDeepStrictEqual } from "node:util"
import { Event, events } from "../../driver/programs.ts"
import { contents, makeDisk, survives } from "../../driver/support.ts"
import { generateShape, type Shape, spans, windowOf } from "../../operators/window/oracle.ts"
import { beat, dealOut, generateLife, generateLives, live, play, published } from "../lives.ts"
import { multiset, type Random, type Scenario } from "../scenario.ts"
import { groupBy } from "../valued.ts"

type Program = (events: Stream.Stream<Event, unknown>) => Stream.Stream<string, unknown>

interface Upgrade {
  readonly before: Program
  /** A program that is refused, and what the refusal must say. */
  readonly refused?: readonly [Program, RegExp]
  readonly after: Program
  readonly options?: Checkpoint.Options
  readonly model: (input: ReadonlyArray<Event>, isNew: (event: Event) => boolean) => ReadonlyArray<string>
}

const text = { schema: Schema.String }
const total = (some: ReadonlyArray<Event>) => some.reduce((sum, { value }) => sum + value, 0)
const byKey = (input: ReadonlyArray<Event>) => groupBy(input, ({ key }) => key)

/** Each key's running total, in a state of any Schema. */
const totals =
  <S>(
    state: Schema.Schema<S>,
    make: (sum: number) => S,
    sumOf: (state: S) => number,
    migrate?: { readonly from: typeof Old; readonly to: (old: typeof Old.Type) => S }
  ): Program =>
  (events) =>
    Keyed.process(events, {
      ...text,
      name: "totals",
      key: "key",
      state,
      migrate,
      initial: () => make(0),
      onRecord: (cell, { at, key, value }) => {
        cell.state = make(sumOf(cell.state) + value)
        cell.emit(`${key} ${at} ${sumOf(cell.state)}`)
      }
    })

const Old = Schema.Struct({ cents: Schema.Int, note: Schema.String })
const inCents = totals(Old, (cents) => ({ cents, note: "n" }), ({ cents }) => cents)
const runningTotals: Upgrade["model"] = (input) =>
  byKey(input.toSorted((a, b) => a.at - b.at || a.value - b.value)).flatMap((own) =>
    own.map(({ at, key }, i) => `${key} ${at} ${total(own.slice(0, i + 1))}`)
  )

const [count, sum] = [Aggregate.count, Aggregate.sum<Event, "value">("value")]

/** A window that closed before the upgrade has no `added`, and none of its records is new. */
const windows =
  (shape: Shape, aggregate: Aggregate.Fields<Event>, more?: { name?: string; key?: string }): Program => (events) =>
    Stream.map(
      windowOf(events as never, shape, undefined, { name: "windows", key: "key", aggregate, ...more }),
      (row) => [more?.name, row.key, row.start, row.end, row.sum, row.added ?? 0].join(),
      text
    )

const windowed = (shape: Shape, input: ReadonlyArray<Event>, isAdded: (event: Event) => boolean, name?: string) =>
  byKey(input).flatMap((own) => spans(own, shape)).map(([start, end, inside]) =>
    [name, inside[0].key, start, end, total(inside), inside.filter(isAdded).length].join()
  )

const upgrades: Record<string, (shape: Shape) => Upgrade> = {
  "a field is added, and one dropped": () => {
    const scale = Schema.Int.pipe(Schema.withDecodingDefault(Effect.succeed(7)))
    const New = Schema.Struct({ scale, cents: Schema.Number, since: Schema.optionalKey(Schema.DateTimeUtc) })
    const after = totals(New, (cents) => ({ cents, scale: 7 }), ({ cents, scale }) => cents * scale / 7)
    return { before: inCents, after, model: runningTotals }
  },
  "a state is migrated": () => {
    const euros = (cents: number) => BigDecimal.make(BigInt(cents), 2)
    const cents = (euros: BigDecimal.BigDecimal) => Number(BigDecimal.scale(euros, 2).value)
    return {
      before: inCents,
      refused: [totals(Schema.BigDecimal, euros, cents), /"totals".*`migrate`/],
      after: totals(Schema.BigDecimal, euros, cents, { from: Old, to: (old) => euros(old.cents) }),
      model: runningTotals
    }
  },
  "an aggregate is added": (shape) => ({
    before: windows(shape, { sum }),
    refused: [windows(shape, { added: count, sum }), /startEmpty: \["added"\]/],
    after: windows(shape, { added: count, sum }),
    options: { startEmpty: ["added"] },
    model: (input, isNew) => windowed(shape, input, isNew)
  }),
  "an aggregate is dropped": (shape) => ({
    before: windows(shape, { kinds: Aggregate.countDistinct<Event>("value"), sum }),
    refused: [windows(shape, { sum }), /dropped: \["kinds"\]/],
    after: windows(shape, { sum }),
    options: { dropped: ["kinds"] },
    model: (input) => windowed(shape, input, () => false)
  }),
  "an operator is added": (shape) => {
    const after: Program = (events) => Stream.concat(windows(shape, { sum }, { name: "more" })(events), inCents(events))
    return {
      before: inCents,
      refused: [after, /startEmpty: \["more"\]/],
      after,
      options: { startEmpty: ["more"] },
      model: (input, isNew) => [
        ...runningTotals(input, isNew),
        ...windowed(shape, input.filter(isNew), () => false, "more")
      ]
    }
  },
  "another key is refused, and the program goes on as it was": (shape) => ({
    before: windows(shape, { sum }),
    refused: [windows(shape, { sum }, { key: "value" }), /"windows".* was "key", and is now "value"/],
    after: windows(shape, { sum }),
    model: (input) => windowed(shape, input, () => false)
  })
}

/** A count window holds records back before it aggregates them, so what it has seen is not what has been read. */
const timeShape = (random: Random): Shape => {
  const shape = generateShape(random)
  return shape.kind === "count" ? { ...shape, kind: "session" } : shape
}

export default {
  weight: 0.7,
  quick: 3,
  generate(random) {
    const [name, shape, input] = [random.pick(Object.keys(upgrades)), timeShape(random), events(random, 30)]
    const { after, before, model, options, refused } = upgrades[name](shape)
    const partitions = dealOut(random, input, 4)
    const first = { ...generateLife(random, 4 + random.below(20)), beats: 1 + random.below(2) }
    const [stopsAfter, stopTimeout] = [2 + random.below(4), random.pick([0, 5000])]
    const lives = generateLives(random)

    const actual = Effect.gen(function*() {
      const disk = makeDisk<unknown>()
      disk.crashAfter(first.hazards)
      const old = Stream.runInto(before(play(Event, partitions, { endless: true })), disk.sink)
      yield* live(Effect.timeoutOption(survives(old), stopsAfter * beat), disk.store, first, { stopTimeout })
      disk.crashAfter(Infinity)

      if (refused !== undefined && disk.written.length > 0) {
        const [[program, words], stored] = [refused, yield* contents(disk.memory)]
        const run = Effect.as(Stream.runInto(program(play(Event, partitions)), disk.sink), "it was not refused")
        const outcome = String(yield* live(Effect.catch(run, Effect.succeed), disk.store, lives[0]))
        if (!words.test(outcome)) return `the refusal does not match ${words}: ${outcome}`
        if (!isDeepStrictEqual(yield* contents(disk.memory), stored)) return "the refused run changed the store"
      }

      const resumedAt: Array<number> = []
      const source = play(Event, partitions, { onRead: (partition, from) => void (resumedAt[partition] ??= from) })
      const got = multiset(yield* published(after(source), lives, disk, options))
      const unread = new Set(partitions.flatMap((chunks, partition) => chunks.slice(resumedAt[partition]).flat()))
      const wanted = multiset(model(input, (event) => unread.has(event)))
      return isDeepStrictEqual(got, wanted) ? "as modelled" : { resumedAt, wanted, got }
    })
    return {
      description: { name, shape, partitions, first, stopsAfter, stopTimeout, lives },
      hasLives: true,
      actual,
      expected: "as modelled"
    }
  }
} satisfies Scenario
