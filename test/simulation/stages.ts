/**
 * Generated dataflows, each with its meaning as a function on a plain list. The list knows nothing of workers, batches,
 * frontiers or order, and a loop is run by recomputing its whole body once for each round.
 */
import { Context, Effect, Result, Schema } from "effect"
import { Container, Exchange, Loop, Operator, Stream } from "effect-dataflow"
import type { Random } from "./scenario.ts"

export const Row = Schema.Struct({ key: Schema.Int, tag: Schema.String, value: Schema.Int })
export type Row = typeof Row.Type

/** A time is a number, inside as many pairs as there are loops around it. */
type Time = number | readonly [Time, number]
export type Rows = Stream.Stream<Row, unknown, never, Time>
export type Item = Stream.Timed<Row, Time>

export interface Stage {
  readonly text: string
  build(rows: Rows): Rows
  model(items: ReadonlyArray<Item>): ReadonlyArray<Item>
}

interface Site {
  readonly random: Random
  readonly workers: number
  /** How many loops are around it. */
  readonly depth: number
  /** How many more stages the whole dataflow may have. */
  readonly budget: { left: number }
}

export const row = (random: Random): Row => ({
  key: random.below(4),
  tag: random.pick(["a", "b", "", "é\ud800"]),
  value: random.below(10)
})

const typed = { schema: Row }
const coordinates = (time: Time): Array<number> =>
  typeof time === "number" ? [time] : [...coordinates(time[0]), time[1]]
const total = (numbers: ReadonlyArray<number>) => numbers.reduce((sum, n) => sum + n, 0)
const atOrBefore = (a: Time, b: Time): boolean =>
  typeof a === "number" ? a <= (b as number) : a[1] <= (b as typeof a)[1] && atOrBefore(a[0], (b as typeof a)[0])
const same = (a: Time, b: Time) => atOrBefore(a, b) && atOrBefore(b, a)

/** Adds to the coordinate that is `outward` loops out from the innermost. */
const advance = (time: Time, outward: number, by: number): Time =>
  typeof time === "number"
    ? time + by
    : outward === 0
    ? [time[0], time[1] + by]
    : [advance(time[0], outward - 1, by), time[1]]

const mix = (salt: number) => ({ key, tag, value }: Row): Row => ({
  key: (key + value + salt) % 4,
  tag: value % 3 === 0 ? `t${salt}` : tag,
  value: (value * 7 + key + salt) % 101
})
const test = (salt: number) => ({ key, value }: Row) => (key + value + salt) % 3 !== 0
const copies = (salt: number) => (record: Row) =>
  Array.from({ length: (record.value + salt) % 3 }, (_, i) => mix(i)(record))

const each = (f: (record: Row, time: Time) => ReadonlyArray<Row>): Stage["model"] => (items) =>
  items.flatMap(({ record, time }) => f(record, time).map((record) => ({ time, record })))
const unchanged: Stage["model"] = (items) => items

const recordStage = ({ random }: Site): Stage => {
  const salt = random.below(4)
  const [f, keep, many] = [mix(salt), test(salt), copies(salt)]
  const stamp = (record: Row, time: Time) => ({ ...record, value: record.value + total(coordinates(time)) })
  const risky = (record: Row) => Result.getOrThrow(attempt(record))
  const attempt = (record: Row) => keep(record) ? Result.succeed(f(record)) : Result.fail(record)
  const either = each((record) => [keep(record) ? f(record) : record])
  const [text, build, model] = random.pick<[string, Stage["build"], Stage["model"]]>([
    ["map", (rows) => Stream.map(rows, f, typed), each((record) => [f(record)])],
    ["filter", (rows) => Stream.filter(rows, keep), each((record) => keep(record) ? [record] : [])],
    ["flatMap", (rows) => Stream.flatMap(rows, many, typed), each(many)],
    ["withSchema", (rows) => Stream.withSchema(Stream.map(rows, f), Row), each((record) => [f(record)])],
    [
      "withTime",
      (rows) => Stream.map(Stream.withTime(rows), ({ record, time }) => stamp(record, time), typed),
      each((record, time) => [stamp(record, time)])
    ],
    ["tryMap", (rows) => {
      const { failures, successes } = Stream.tryMap(rows, risky, typed)
      return Stream.concat(successes, Stream.map(failures, ({ record }) => record))
    }, either],
    ["splitResults", (rows) => {
      const { failures, successes } = Stream.splitResults(Stream.map(rows, attempt), { success: Row, failure: Row })
      return Stream.concat(successes, failures)
    }, either]
  ])
  return { text: `${text}(${salt})`, build, model }
}

/** Stages that move batches about, or look at them, and change nothing. */
const movingStage = ({ random, workers }: Site): Stage => {
  const toLast = Exchange.custom<Row, unknown>((batch, { peers }) => [...Array.from({ length: peers - 1 }), batch])
  const moves: Record<string, Stage["build"]> = {
    "exchange(key)": (rows) => Stream.exchange(rows, "key"),
    "exchange(tag)": (rows) => Stream.exchange(rows, "tag"),
    "exchange(function)": (rows) => Stream.exchange(rows, ({ value }) => value),
    gather: Stream.gather,
    broadcast: Stream.broadcast,
    distribute: (rows) =>
      Operator.unary(
        rows,
        { name: "distribute", contract: toLast, output: rows, stateless: true },
        ({ input, output }) => () =>
          input.forEach((message) => output.session(message).giveContainer(message.container))
      ),
    "pin(columnar)": (rows) => Stream.pin(rows, Container.columnar),
    "pin(array)": (rows) => Stream.pin(rows, Container.array),
    unpin: Stream.unpin,
    inspect: (rows) => Stream.inspect(rows, () => {}),
    inspectBatch: (rows) => Stream.inspectBatch(rows, () => {}),
    inspectFrontier: (rows) => Stream.inspectFrontier(rows, () => {})
  }
  const text = random.pick(Object.keys(moves))
  const model = text === "broadcast" ? each((record) => Array.from({ length: workers }, () => record)) : unchanged
  return { text, build: moves[text], model }
}

/** In milliseconds. When it is long, anything that spins during a sleep runs out of steps. */
export const NapLength = Context.Reference<number>("NapLength", { defaultValue: () => 0.01 })

const nap = (lengths: number) => Effect.flatMap(NapLength, (millis) => Effect.sleep(lengths * millis))

const effectStage = ({ random }: Site): Stage => {
  const options = { concurrency: 1 + random.below(3), unordered: random.below(2) === 1 }
  const pace = random.below(3)
  const [f, keep, many] = [mix(pace), test(pace), copies(pace)]
  const slowly = <B>(g: (record: Row) => B) => (record: Row) =>
    Effect.as(pace === 0 ? Effect.void : nap(record.value % (2 * pace)), g(record))
  const [text, build, model] = random.pick<[string, Stage["build"], Stage["model"]]>([
    ["tap", (rows) => Stream.tap(rows, slowly(f), options), unchanged],
    ["mapEffect", (rows) => Stream.mapEffect(rows, slowly(f), { ...options, ...typed }), each((record) => [f(record)])],
    ["filterEffect", (rows) => Stream.filterEffect(rows, slowly(keep), options), each((r) => keep(r) ? [r] : [])],
    ["flatMapEffect", (rows) => Stream.flatMapEffect(rows, slowly(many), { ...options, ...typed }), each(many)]
  ])
  return { text: `${text}(${JSON.stringify({ ...options, pace })})`, build, model }
}

const delayStage = ({ depth, random }: Site): Stage => {
  const outward = random.below(depth + 1)
  const wholeBatch = random.below(2) === 1
  const later = (record: Row | undefined, time: Time) =>
    advance(time, outward, wholeBatch ? total(coordinates(time)) % 2 : record!.value % 3)
  return {
    text: `${wholeBatch ? "delayBatch" : "delay"}(${outward} out)`,
    build: (rows) => wholeBatch ? Stream.delayBatch(rows, (time) => later(undefined, time)) : Stream.delay(rows, later),
    model: (items) => items.map(({ record, time }) => ({ time: later(record, time), record }))
  }
}

/**
 * For each key at each of its times, the sum over all times at or before that. It is right only if the frontier never
 * passes a time too soon, and it ends only if the frontier passes every time in the end.
 */
const sumsOf = (items: ReadonlyArray<Item>, time: Time): Array<Row> =>
  [...new Set(items.filter((item) => same(item.time, time)).map(({ record }) => record.key))].map((key) => {
    const earlier = items.filter((item) => item.record.key === key && atOrBefore(item.time, time))
    return { key, tag: "sum", value: total(earlier.map(({ record }) => record.value)) % 101 }
  })

const sumStage = (): Stage => ({
  text: "sum",
  build: (rows) =>
    Operator.unary(
      rows,
      { name: "sum", contract: Exchange.byKey("key"), output: typed },
      ({ context, input, output }) => {
        const seen: Array<Item> = []
        const pending = Operator.notificator(context, [input], output)
        context.state({
          name: "seen",
          schema: Schema.Struct({ time: context.timestamp.schema, record: Row, waits: Schema.Boolean }),
          placement: { key: ({ record }) => record.key },
          save: () =>
            seen.map((item) => ({ ...item, waits: [...pending.entries()].some(([time]) => same(time, item.time)) })),
          restore(entries) {
            seen.push(...entries)
            for (const { time, waits } of entries) if (waits) pending.restore(time)
          }
        })
        return () => {
          input.forEach((message) => {
            for (const record of message.records) seen.push({ time: message.time, record })
            pending.at(message)
          })
          pending.forEach((capability) => output.session(capability).giveAll(sumsOf(seen, capability.time)))
        }
      }
    ),
  model: (items) =>
    [...new Map(items.map(({ time }) => [String(time), time])).values()].flatMap((time) =>
      sumsOf(items, time).map((record) => ({ time, record }))
    )
})

/** Splits the stream, runs a chain on each part, and puts the parts together again. */
const diamondStage = (site: Site): Stage => {
  const keep = test(site.random.below(3))
  const early = (time: Time) => total(coordinates(time)) % 2 === 0
  const sides = ({ whenFalse, whenTrue }: Stream.Branches<Rows>) => [whenTrue, whenFalse]
  const [text, split, goes] = site.random.pick<
    [string, (rows: Rows) => Array<Rows>, (item: Item, part: number) => boolean]
  >([
    ["both", (rows) => [rows, rows], () => true],
    ["branch", (rows) => sides(Stream.branch(rows, keep)), ({ record }, part) => keep(record) === (part === 0)],
    ["branchWhen", (rows) => sides(Stream.branchWhen(rows, early)), ({ time }, part) => early(time) === (part === 0)],
    // Nothing reads the third part.
    [
      "partition",
      (rows) => Stream.partition(rows, 3, ({ value }) => value % 3),
      ({ record }, part) => record.value % 3 === part
    ]
  ])
  const arms = [chain(site, 2), chain(site, 2)]
  return {
    text: `${text}(${arms[0].text} | ${arms[1].text})`,
    build: (rows) => {
      const parts = split(rows)
      return Stream.concat(arms[0].build(parts[0]), Stream.region(parts[1], "arm", (part) => arms[1].build(part)))
    },
    model: (items) => arms.flatMap((arm, part) => arm.model(items.filter((item) => goes(item, part))))
  }
}

/** Keeps the records whose key the other side lacks at their time. Outside loops, it reads that side first. */
const exceptStage = (site: Site): Stage => {
  const other = chain(site, 2)
  const patient = site.random.below(2) === 1 && site.depth === 0
  const contracts = { left: Exchange.byKey<Row>("key"), right: Exchange.byKey<Row>("key") }
  return {
    text: `except(${other.text}${patient ? ", patiently" : ""})`,
    build: (rows) =>
      Operator.binary(rows, other.build(rows), { name: "except", contracts, output: typed }, (ports) => {
        const { context, left, output, right } = ports
        const pending = Operator.notificator(context, [left, right], output, () => ({
          rows: [] as Array<Row>,
          keys: new Set<number>()
        }))
        context.state({
          name: "waiting",
          schema: Schema.Struct({ time: context.timestamp.schema, key: Schema.Int, row: Schema.NullOr(Row) }),
          placement: { key: "key" },
          save: () =>
            [...pending.entries()].flatMap(([time, { keys, rows }]) => [
              ...rows.map((row) => ({ time, key: row.key, row })),
              ...[...keys].map((key) => ({ time, key, row: null }))
            ]),
          restore(entries) {
            for (const { key, row, time } of entries) {
              if (row === null) pending.restore(time).keys.add(key)
              else pending.restore(time).rows.push(row)
            }
          }
        })
        return () => {
          right.forEach((message) => message.records.forEach(({ key }) => pending.at(message).keys.add(key)))
          if (patient && !right.frontier.isEmpty) return
          left.forEach((message) => pending.at(message).rows.push(...message.records))
          pending.forEach((capability, { keys, rows }) =>
            output.session(capability).giveAll(rows.filter(({ key }) => !keys.has(key)))
          )
        }
      }),
    model: (items) => {
      const others = other.model(items)
      return items.filter((a) => !others.some((b) => a.record.key === b.record.key && same(a.time, b.time)))
    }
  }
}

/** Only outside loops is there a first tick after each time. */
const reclockStage = (site: Site): Stage => {
  if (site.depth > 0) return sumStage()
  const clock = chain(site, 2)
  return {
    text: `reclock(${clock.text})`,
    build: (rows) => Stream.reclock(rows, clock.build(rows)),
    model: (items) => {
      const ticks = clock.model(items).map(({ time }) => time as number).sort((a, b) => a - b)
      return items.map(({ record, time }) => ({ time: ticks.find((tick) => tick >= (time as number)) ?? time, record }))
    }
  }
}

const loopStage = (site: Site): Stage => {
  if (site.depth === 3) return sumStage()
  const { random } = site
  const rounds = 1 + random.below(site.depth === 0 ? 4 : 2) + Math.sign(site.depth) * random.below(2)
  const [untilEmpty, enters, leavesEarly] = [0, 0, 0].map(() => random.below(3) === 2)
  const body = chain({ ...site, depth: site.depth + 1 }, 3)
  const goesOn = (time: Time) => (time as readonly [Time, number])[1] + 1 < rounds
  return {
    text: `loop(${JSON.stringify({ rounds, untilEmpty, enters, leavesEarly })}: ${body.text})`,
    build: (rows) =>
      Loop.iterate(rows, (current, enter) => {
        const after = body.build(enters ? Stream.concat(current, enter(rows)) : current) as typeof current
        return {
          next: untilEmpty ? Stream.branchWhen(after, goesOn).whenTrue : after,
          result: leavesEarly ? current : after
        }
      }, untilEmpty ? {} : { rounds }),
    model: (items) => {
      const seed = items.map(({ record, time }): Item => ({ time: [time, 0], record }))
      const once = (current: ReadonlyArray<Item>) => body.model(enters ? [...current, ...seed] : current)
      let current = seed
      for (let round = 1; round < rounds; round++) {
        const next = once(current).filter(({ time }) => goesOn(time))
        current = [...seed, ...next.map(({ record, time }) => ({ time: advance(time, 0, 1), record }))]
      }
      // Run even when its output is unused, so that a body which makes too many records is noticed.
      const after = once(current)
      return (leavesEarly ? current : after).map(({ record, time }) => ({
        time: (time as readonly [Time, number])[0],
        record
      }))
    }
  }
}

const kinds = [
  recordStage,
  recordStage,
  movingStage,
  movingStage,
  movingStage,
  sumStage,
  sumStage,
  delayStage,
  effectStage,
  diamondStage,
  exceptStage,
  reclockStage,
  loopStage,
  loopStage,
  loopStage
]

const tooMany = new Error("the dataflow makes too many records")

const chain = (site: Site, most: number, least = 0): Stage => {
  const stage = () => site.budget.left-- > 0 ? [site.random.pick(kinds)(site)] : []
  const stages = [...Array.from({ length: least }, stage), ...site.random.list(most - least, stage)].flat()
  return {
    text: stages.map(({ text }) => text).join(" > ") || "nothing",
    build: (rows) => stages.reduce((current, stage) => stage.build(current), rows),
    model: (items) =>
      stages.reduce((current, stage) => {
        const next = stage.model(current)
        if (next.length > 300) throw tooMany
        return next
      }, items)
  }
}

/** A dataflow of about `size` stages at most, and what it makes of these items. */
export const generateDataflow = (random: Random, workers: number, items: ReadonlyArray<Item>, size = 8) => {
  for (;; size--) {
    const stage = chain({ random, workers, depth: 0, budget: { left: size } }, 4, 1)
    try {
      return {
        text: stage.text,
        build: (rows: Stream.Stream<Row, unknown>) => stage.build(rows) as Stream.Stream<Row, unknown>,
        results: stage.model(items) as ReadonlyArray<Stream.Timed<Row>>
      }
    } catch (error) {
      if (error !== tooMany) throw error
    }
  }
}
