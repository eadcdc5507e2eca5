/** Generated joins and keyed operators, each with what nested loops over the whole input say that it gives. */
import { Schema } from "effect"
import { Aggregate, Join, Keyed, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import type { Random } from "../../support/random.ts"

export const Event = Schema.Struct({
  at: Schema.Number,
  id: Schema.Int,
  tag: Schema.String,
  maybe: Schema.NullOr(Schema.Int),
  value: Schema.Int
})
export type Event = typeof Event.Type

export interface Case {
  readonly description: unknown
  readonly stream: Stream.Stream<unknown>
  readonly expected: ReadonlyArray<unknown>
}

/** Batches out of order, whose records are up to 4 after their timestamp. */
const input = (random: Random, batches: number) => {
  const timed = random.list(batches, (index) => {
    const time = 2 * index - random.below(6)
    const records = random.list(4, (): Event => ({
      at: time + random.pick([0, 1, 2, 4, 0.5]),
      id: random.below(3),
      tag: random.pick(["a", "b"]),
      maybe: random.pick([0, null, 1]),
      value: random.below(6)
    }))
    return { time, records }
  }).filter(({ time }) => time >= 0)
  return {
    timed,
    all: timed.flatMap(({ records }) => records),
    stream: Testing.fromTimedInput(timed, { schema: Event })
  }
}

type Rule = readonly [Join.Options<Event, Event>["on"], (left: Event, right: Event) => boolean]

const rules: ReadonlyArray<Rule> = [
  ["id", (a, b) => a.id === b.id],
  ["tag", (a, b) => a.tag === b.tag],
  ["maybe", (a, b) => a.maybe !== null && a.maybe === b.maybe],
  [{ left: "id", right: "maybe" }, (a, b) => a.id === b.maybe],
  [{ left: ["maybe", "tag"], right: ["id", "tag"] }, (a, b) => a.maybe === b.id && a.tag === b.tag],
  [["tag", "maybe"], (a, b) => a.maybe !== null && a.maybe === b.maybe && a.tag === b.tag],
  [{ left: (a) => a.value % 2, right: "id" }, (a, b) => a.value % 2 === b.id]
]

const sides = (random: Random, batches: number) => {
  const [left, right, [on, matches]] = [input(random, batches), input(random, batches), random.pick(rules)]
  const options = { on, time: { left: "at", right: "at" } } as const
  return { left, right, matches, options, inputs: { left: left.timed, right: right.timed, rule: String(matches) } }
}

const kinds: ReadonlyArray<Join.Kind> = ["inner", "left", "right", "full"]

/** Any side that is not outer, or none. */
const broadcastOf = (random: Random, kind: Join.Kind, sides: ReadonlyArray<"left" | "right"> = ["left", "right"]) =>
  random.pick([undefined, ...sides.filter((side) => kind !== side && kind !== "full")])

const pairs = (lefts: Array<Event>, rights: Array<Event>, kind: Join.Kind, matches: Rule[1]) => [
  ...lefts.flatMap((left) => rights.filter((right) => matches(left, right)).map((right) => ({ left, right }))),
  ...lefts.filter((left) => (kind === "left" || kind === "full") && !rights.some((right) => matches(left, right)))
    .map((left) => ({ left, right: null })),
  ...rights.filter((right) => (kind === "right" || kind === "full") && !lefts.some((left) => matches(left, right)))
    .map((right) => ({ left: null, right }))
]

/** By time, and then field by field in the order of their names. `null` is written out as the least here. */
const inOrder = (events: ReadonlyArray<Event>) =>
  events.toSorted((a, b) =>
    a.at - b.at || a.id - b.id || (a.maybe ?? -1) - (b.maybe ?? -1) || a.tag.localeCompare(b.tag) || a.value - b.value
  )

const Note = Schema.Struct({ at: Schema.Number, id: Schema.Int, seen: Schema.String })

interface Machine {
  seen: string
  timers: Array<number>
  last: number
}

/** What the `process` case does, one half-millisecond at a time. */
const ticked = (events: ReadonlyArray<Event>, expireAfter: number) => {
  const notes: Array<typeof Note.Type> = []
  const machines = new Map<number, Machine>()
  const fire = (at: number) =>
    machines.forEach((machine, id) => {
      if (machine.timers.includes(at)) {
        machine.timers = machine.timers.filter((timer) => timer !== at)
        notes.push({ at, id, seen: machine.seen += "t" })
        if (machine.seen.length % 3 === 0) machine.timers.push(at + 2)
      }
      if (machine.last + expireAfter <= at) machines.delete(id)
    })
  for (let at = 0; at < 100; at += 0.5) {
    fire(at)
    for (const { id, value } of inOrder(events.filter((event) => event.at === at))) {
      const machine = machines.get(id) ?? { seen: `${id}:`, timers: [], last: at }
      machines.set(id, Object.assign(machine, { last: at }))
      notes.push({ at, id, seen: machine.seen += value })
      if (value === 0) machines.delete(id)
      else if (value === 1) machine.timers = machine.timers.filter((timer) => timer !== at + 1)
      else if (value === 2) machine.timers = [at + 7]
      else machine.timers.push(at + (value === 3 ? 0 : value - 2))
      fire(at)
    }
  }
  return notes
}

export const cases: Record<string, (random: Random, batches: number) => Case> = {
  all(random, batches) {
    const { inputs, left, matches, options: { on }, right } = sides(random, batches)
    const kind = random.pick(kinds)
    const broadcast = broadcastOf(random, kind)
    const stream = Join.all(left.stream, right.stream, { on, kind, broadcast })
    return { description: { ...inputs, kind, broadcast }, stream, expected: pairs(left.all, right.all, kind, matches) }
  },

  window(random, batches) {
    const { inputs, left, matches, options, right } = sides(random, batches)
    const shape = { kind: random.pick(kinds), size: 1 + random.below(7), offset: random.below(5) - 2 }
    const slide = random.pick([shape.size, 1, 2, 5])
    const expected = Array.from({ length: 70 }, (_, i) => shape.offset + (i - 10) * slide).flatMap((start) => {
      const end = start + shape.size
      const [lefts, rights] = [left, right].map(({ all }) => all.filter(({ at }) => at >= start && at < end))
      return pairs(lefts, rights, shape.kind, matches).map((pair) => ({ start, end, ...pair }))
    })
    const broadcast = broadcastOf(random, shape.kind)
    const stream = Join.window(left.stream, right.stream, { ...options, ...shape, slide, broadcast })
    return { description: { ...inputs, ...shape, slide, broadcast }, stream, expected }
  },

  interval(random, batches) {
    const { inputs, left, matches, options, right } = sides(random, batches)
    const [before, after] = random.pick([[0, 0], [2, 3], [-1, 4], [5, -2], [Infinity, 0], [Infinity, Infinity]])
    const kind = random.pick(kinds)
    const broadcast = broadcastOf(random, kind)
    const near = (a: Event, b: Event) => matches(a, b) && b.at >= a.at - before && b.at <= a.at + after
    return {
      description: { ...inputs, before, after, kind, broadcast },
      stream: Join.interval(left.stream, right.stream, { ...options, before, after, kind, broadcast }),
      expected: pairs(left.all, right.all, kind, near)
        .map((pair) => ({ time: Math.max(pair.left?.at ?? 0, pair.right?.at ?? 0), ...pair }))
    }
  },

  asOf(random, batches) {
    const { inputs, left, matches, options, right } = sides(random, batches)
    const [within, kind] = [random.pick([undefined, 0, 3]), random.pick(["inner", "left"] as const)]
    const broadcast = broadcastOf(random, kind, ["right"])
    const latest = (a: Event) =>
      inOrder(right.all).findLast((b) => matches(a, b) && b.at <= a.at && b.at >= a.at - (within ?? Infinity)) ?? null
    return {
      description: { ...inputs, within, kind, broadcast },
      stream: Join.asOf(left.stream, right.stream, { ...options, within, kind, broadcast }),
      expected: left.all.map((left) => ({ time: left.at, left, right: latest(left) }))
        .filter(({ right }) => right !== null || kind === "left")
    }
  },

  during(random, batches) {
    const { inputs, left, matches, options, right } = sides(random, batches)
    const until = ({ at, value }: Event) => at + 2 * value - 1
    return {
      description: inputs,
      stream: Join.during(left.stream, right.stream, {
        ...options,
        until,
        aggregate: { count: Aggregate.count, total: Aggregate.sum("value"), tag: Aggregate.max("tag") }
      }),
      expected: left.all.flatMap((left) => {
        const inside = right.all.filter((b) => matches(left, b) && b.at >= left.at && b.at < until(left))
        const [total, tags] = [inside.reduce((sum, { value }) => sum + value, 0), inside.map(({ tag }) => tag).sort()]
        return inside.length === 0
          ? []
          : [{ start: left.at, end: until(left), left, count: inside.length, total, tag: tags.at(-1) }]
      })
    }
  },

  process(random, batches) {
    const { all, stream, timed } = input(random, batches)
    const expireAfter = random.pick([Infinity, 2, 5])
    return {
      description: { timed, expireAfter },
      stream: Keyed.process(stream, {
        key: "id",
        time: "at",
        state: Schema.String,
        initial: (id) => `${id}:`,
        schema: Note,
        eventTime: "at",
        expireAfter,
        onRecord: (cell, { at, id, value }) => {
          cell.emit({ at, id, seen: cell.state += value })
          if (value === 0) return cell.forget()
          if (value === 1) return cell.clearTimer(at + 1)
          if (value === 2) cell.clearTimer()
          cell.setTimer(at + (value === 2 ? 7 : value === 3 ? -5 : value - 2))
        },
        onTimer: (cell) => {
          cell.emit({ at: cell.time, id: cell.key, seen: cell.state += "t" })
          if (cell.state.length % 3 === 0) cell.setTimer(cell.time + 2)
        }
      }),
      expected: ticked(all, expireAfter)
    }
  },

  deduplicate(random, batches) {
    const { all, stream, timed } = input(random, batches)
    const [key, within] = [random.pick(["id", "maybe", undefined] as const), random.pick([1, 4, Infinity])]
    const keyOf = (event: Event) => JSON.stringify(key === undefined ? event : event[key])
    const expected: Array<Event> = []
    for (const event of inOrder(all)) {
      if (!expected.some((kept) => keyOf(kept) === keyOf(event) && event.at < kept.at + within)) expected.push(event)
    }
    return {
      description: { timed, key, within },
      stream: Keyed.deduplicate(stream, { key, within, time: "at" }),
      expected
    }
  }
}
