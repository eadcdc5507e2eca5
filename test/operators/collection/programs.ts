/** Generated programs over collections, each with a model that recomputes its result from scratch. */
import { Schema } from "effect"
import { Aggregate, Arrangement, Collection, Timestamp } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import type { Random } from "../../support/random.ts"

export const Row = Schema.Struct({ k: Schema.Int, v: Schema.Int })
export type Row = typeof Row.Type
export type Rows = Collection.Collection<Row, unknown, never, unknown>
/** Sorted and consolidated. */
export type Bag = ReadonlyArray<Collection.Update<Row>>

const size = 4
const schema = { schema: Row }
const mod = (n: number) => (n % size + size) % size
const total = (rows: Bag) => rows.reduce((sum, [, count]) => sum + count, 0)

export const bag = (updates: Bag): Bag => {
  const sums = new Map<number, number>()
  for (const [{ k, v }, diff] of updates) sums.set(k * size + v, (sums.get(k * size + v) ?? 0) + diff)
  return [...sums].filter(([, n]) => n !== 0).sort(([a], [b]) => a - b)
    .map(([id, n]) => [{ k: Math.floor(id / size), v: id % size }, n])
}

const copies = (rows: Bag) => rows.flatMap(([row, count]) => Array.from({ length: count }, () => row))
const perKey = (rows: Bag, f: (k: number, group: Bag) => Bag): Bag =>
  [...new Set(rows.map(([{ k }]) => k))].flatMap((k) => f(k, rows.filter(([row]) => row.k === k)))

interface Unary {
  readonly build: (rows: Rows) => Rows
  readonly model: (rows: Bag) => Bag
  /** More input never takes output away. */
  readonly monotone?: boolean
}

const mapping = (f: (row: Row) => Row, options?: typeof schema): Unary => ({
  build: (rows) => Collection.map(rows, f, options),
  model: (rows) => rows.map(([row, n]) => [f(row), n]),
  monotone: true
})

const thresholding = (f: (count: number) => number): Unary => ({
  build: (rows) => Collection.threshold(rows, f),
  model: (rows) => rows.map(([row, n]) => [row, f(n)])
})

const spread = ({ k, v }: Row) => Array.from({ length: v % 3 }, (_, i) => ({ k: mod(k + i), v }))
const reducer = (k: number, group: Bag): Bag => [
  [{ k, v: group[0][0].v }, 1],
  [{ k: mod(group.length), v: k }, group.at(-1)![1] % 2]
]

export const unaries: Record<string, Unary> = {
  swap: mapping(({ k, v }) => ({ k: v, v: k }), schema),
  shift: mapping(({ k, v }) => ({ v: mod(v + k), k: mod(k + 1) })),
  filter: {
    build: Collection.filter(({ k, v }) => (k + v) % 3 !== 0),
    model: (rows) => rows.filter(([{ k, v }]) => (k + v) % 3 !== 0),
    monotone: true
  },
  flatMap: {
    build: Collection.flatMap(spread, schema),
    model: (rows) => rows.flatMap(([row, n]) => spread(row).map((part) => [part, n] as const)),
    monotone: true
  },
  consolidate: { build: Collection.consolidate(), model: (rows) => rows, monotone: true },
  arrange: {
    build: (rows) => Arrangement.toCollection(Arrangement.make(rows, "v")),
    model: (rows) => rows,
    monotone: true
  },
  negate: { build: Collection.negate, model: (rows) => rows.map(([row, n]) => [row, -n]) },
  distinct: { ...thresholding((n) => n > 0 ? 1 : 0), build: Collection.distinct(), monotone: true },
  threshold: thresholding((n) => n % 3 - 1),
  count: {
    build: (rows) => Collection.map(Collection.count(rows), ([{ k }, n]) => ({ k, v: mod(n) }), schema),
    model: (rows) => rows.map(([{ k }, n]) => [{ k, v: mod(n) }, 1])
  },
  reduce: {
    build: (rows) => Collection.reduce(rows, { key: "k", reduce: reducer, ...schema }),
    model: (rows) => perKey(rows, reducer)
  },
  sum: {
    build: (rows) =>
      rows.pipe(
        Collection.aggregate({ key: "k", aggregate: { sum: Aggregate.sum("v"), n: Aggregate.count } }),
        Collection.map(({ k, n, sum }) => ({ k, v: mod(sum + n) }), schema)
      ),
    model: (rows) =>
      perKey(
        rows,
        (k, group) => total(group) > 0 ? [[{ k, v: mod(group.reduce((s, [{ v }, n]) => s + (v + 1) * n, 0)) }, 1]] : []
      )
  },
  extremes: {
    build: (rows) =>
      rows.pipe(
        Collection.aggregate({
          key: ["k"],
          aggregate: { low: Aggregate.min("v"), high: Aggregate.max("v"), n: Aggregate.count }
        }),
        Collection.map(({ high, k, low, n }) => ({ k: mod(k + n), v: mod(2 * low + high) }), schema)
      ),
    model: (rows) =>
      perKey(
        rows.filter(([, n]) => n > 0),
        (k, group) => [[{ k: mod(k + total(group)), v: mod(2 * group[0][0].v + group.at(-1)![0].v) }, 1]]
      )
  },
  page: {
    build: Collection.topK({ key: "k", by: "v", descending: true, offset: 1, limit: 2 }),
    model: (rows) => perKey(rows, (_, group) => copies(capped(group)).reverse().slice(1, 3).map((row) => [row, 1]))
  },
  top: {
    build: Collection.topK({ by: "v", limit: 3 }),
    model: (rows) => copies(capped(rows)).sort((a, b) => a.v - b.v || a.k - b.k).slice(0, 3).map((row) => [row, 1])
  }
}

const capped = (rows: Bag): Bag => rows.map(([row, n]) => [row, Math.min(n, 3)])

type Side = Rows | Arrangement.Arrangement<Row, unknown, unknown, never, unknown>

interface Binary {
  readonly build: (left: Side, right: Side, keys: Collection.JoinKeys<Row, Row>) => Rows
  readonly model: (left: Bag, right: Bag) => Bag
  readonly monotone?: boolean
}

const select = (a: Row | null, b: Row | null): Row => ({ k: a?.k ?? 3, v: b?.v ?? 0 })
const inner = (left: Bag, right: Bag): Bag =>
  left.flatMap(([a, m]) => right.filter(([b]) => a.v === b.k).map(([b, n]) => [select(a, b), m * n] as const))
const has = (rows: Bag, field: keyof Row, key: number) => total(rows.filter(([row]) => row[field] === key)) > 0
const leftAlone = (left: Bag, right: Bag): Bag =>
  left.filter(([a]) => !has(right, "k", a.v)).map(([a, n]) => [select(a, null), n])
const rightAlone = (left: Bag, right: Bag): Bag =>
  right.filter(([b]) => !has(left, "v", b.k)).map(([b, n]) => [select(null, b), n])

/** Each matches the left `v` with the right `k`. */
export const joins: Record<string, Binary> = {
  join: { build: (a, b, keys) => Collection.join(a, b, { ...keys, select, ...schema }), model: inner, monotone: true },
  semiJoin: {
    build: (a, b, keys) => Collection.semiJoin(a, b, keys),
    model: (a, b) => a.filter(([{ v }]) => has(b, "k", v)),
    monotone: true
  },
  antiJoin: {
    build: (a, b, keys) => Collection.antiJoin(a, b, keys),
    model: (a, b) => a.filter(([{ v }]) => !has(b, "k", v))
  },
  leftJoin: {
    build: (a, b, keys) =>
      Collection.map(
        Collection.join(a, b, { ...keys, kind: "left" }),
        ({ left, right }) => select(left, right),
        schema
      ),
    model: (a, b) => [...inner(a, b), ...leftAlone(a, b)]
  },
  rightJoin: {
    build: (a, b, keys) => Collection.join(a, b, { ...keys, kind: "right", select }),
    model: (a, b) => [...inner(a, b), ...rightAlone(a, b)]
  },
  fullJoin: {
    build: (a, b, keys) =>
      Collection.map(
        Collection.join(a, b, { ...keys, kind: "full" }),
        ({ left, right }) => select(left, right),
        schema
      ),
    model: (a, b) => [...inner(a, b), ...leftAlone(a, b), ...rightAlone(a, b)]
  }
}

/** A collection in scope, and its arrangement by `k`, which every reader shares. */
interface Variable {
  readonly rows: Rows
  readonly byK: Arrangement.Arrangement<Row, number, unknown, never, unknown>
}

export const variable = (rows: Rows): Variable => ({ rows, byK: Arrangement.make(rows, "k") })

/** An expression over the variables in scope, the innermost last. */
export interface Program {
  readonly text: string
  readonly build: (scope: ReadonlyArray<Variable>) => Rows
  readonly model: (scope: ReadonlyArray<Bag>) => Bag
}

export const named = (at: number): Program => ({
  text: `$${at}`,
  build: (scope) => scope[at].rows,
  model: (scope) => scope[at]
})

export const apply = (name: string, source: Program): Program => ({
  text: `${name}(${source.text})`,
  build: (scope) => unaries[name].build(source.build(scope)),
  model: (scope) => bag(unaries[name].model(source.model(scope)))
})

/** A number for `right` reads that variable's shared arrangement. */
export const joined = (name: string, left: Program, right: Program | number): Program => ({
  text: `${name}(${left.text}, ${typeof right === "number" ? `arranged $${right}` : right.text})`,
  build: (scope) =>
    typeof right === "number"
      ? joins[name].build(left.build(scope), scope[right].byK, { on: { left: "v" } })
      : joins[name].build(left.build(scope), right.build(scope), { on: { left: "v", right: ["k"] } }),
  model: (scope) =>
    bag(joins[name].model(left.model(scope), typeof right === "number" ? scope[right] : right.model(scope)))
})

export const both = (left: Program, right: Program): Program => ({
  text: `concat(${left.text}, ${right.text})`,
  build: (scope) => Collection.concat(left.build(scope), right.build(scope)),
  model: (scope) => bag([...left.model(scope), ...right.model(scope)])
})

const reduceShared = (at: number): Program => ({
  text: `reduce(arranged $${at})`,
  build: (scope) => Collection.reduce(scope[at].byK, { reduce: reducer }),
  model: (scope) => bag(perKey(scope[at], reducer))
})

/** Negative counts can make even a monotone body swing for ever. */
class NoFixedPoint extends Error {}

/** One variable for each seed. The result is the first. */
export const loop = (
  seeds: ReadonlyArray<Program>,
  bodies: ReadonlyArray<Program>,
  rounds: number | undefined
): Program => ({
  text: `loop(${seeds.map((seed, i) => `${seed.text} -> ${bodies[i].text}`).join("; ")}; rounds ${rounds})`,
  build: (scope) =>
    Collection.iterateAll(Object.fromEntries(seeds.map((seed, i) => [i, seed.build(scope)])), (current, enter) => {
      const entered = scope.map(({ byK, rows }) => ({ rows: enter(rows), byK: enter(byK) }))
      const inside = [...entered, ...Object.values(current).map(variable)]
      return Object.fromEntries(bodies.map((body, i) => [i, body.build(inside) as never]))
    }, { rounds })[0],
  model(scope) {
    let current = seeds.map((seed) => seed.model(scope))
    for (let round = 0; round < (rounds ?? Infinity); round++) {
      if (round === 1000) throw new NoFixedPoint()
      const next = bodies.map((body) => body.model([...scope, ...current]))
      if (JSON.stringify(next) === JSON.stringify(current)) break
      current = next
    }
    return current[0]
  }
})

interface Limits {
  readonly variables: number
  readonly depth: number
  readonly loops: number
  /** Inside a loop without a limit, where only growth is sure to end. */
  readonly monotone: boolean
}

const generateLoop = (random: Random, { depth, loops, monotone, variables }: Limits): Program => {
  const count = 1 + Number(random.below(4) === 3)
  const rounds = monotone || random.below(2) === 0 ? undefined : 1 + random.below(4)
  const inside = { variables: variables + count, depth, loops: loops - 1, monotone: rounds === undefined }
  const seeds = Array.from({ length: count }, () => named(random.below(variables)))
  const bodies = seeds.map((_, i) => {
    const step = loops > 1 && random.below(3) > 0
      ? apply(random.pick(["swap", "shift"]), generateLoop(random, { ...inside, depth: depth - 1 }))
      : generate(random, inside)
    const grown = both(named(variables + i), step)
    return rounds === undefined
      ? apply("distinct", grown)
      : random.below(2)
      ? apply("threshold", grown)
      : apply("page", step)
  })
  return loop(seeds, bodies, rounds)
}

export const generate = (random: Random, limits: Limits): Program => {
  const { depth, loops, monotone, variables } = limits
  const pick = (table: Record<string, { readonly monotone?: boolean }>) =>
    random.pick(Object.keys(table).filter((name) => !monotone || table[name].monotone))
  const recent = () => variables - 1 - Math.min(random.below(variables), random.below(variables))
  const part = () => generate(random, { ...limits, depth: depth - 1 })
  const choice = depth <= 0 ? 0 : random.below(10)
  if (choice === 0) return named(recent())
  if (choice === 4) return both(part(), part())
  if (choice === 5) return joined(pick(joins), part(), part())
  if (choice === 6) return joined(pick(joins), part(), random.below(variables))
  if (choice === 7 && !monotone) return reduceShared(recent())
  if (choice >= 8 && loops > 0) return generateLoop(random, { ...limits, depth: depth - 1 })
  return apply(pick(unaries), part())
}

export const generateProgram = (random: Random): Program => {
  const limits = { variables: 2, depth: 3, loops: 2, monotone: false }
  return random.below(3) === 2 ? generateLoop(random, { ...limits, depth: 2 }) : generate(random, limits)
}

const pairs = Timestamp.product(Timestamp.number, Timestamp.number)
const clocks: ReadonlyArray<{ timestamp: Timestamp.Timestamp<unknown>; times: ReadonlyArray<unknown> }> = [
  { timestamp: Timestamp.number, times: [0, 1, 2, 3, 4] },
  { timestamp: pairs, times: [0, 1, 2].flatMap((a) => [0, 1, 2].map((b) => [a, b])) }
]

type Timed = ReadonlyArray<{ readonly time: unknown; readonly records: Bag }>

type Pace = "shuffled" | "gradual" | "lingering"

/** Two inputs of insertions and retractions, and what the program should hold at every time. */
export const generateCase = (random: Random, program: Program, partial: boolean, pace: Pace = "shuffled") => {
  for (let tries = 1;; tries++) {
    try {
      return drawCase(random, program, partial, pace)
    } catch (error) {
      if (!(error instanceof NoFixedPoint) || tries === 100) throw error
    }
  }
}

const drawCase = (random: Random, program: Program, partial: boolean, pace: Pace) => {
  const { times, timestamp } = clocks[Number(partial)]
  const inputs = [0, 1].map((): Timed => {
    const inserted: Array<Row> = []
    const update = (): Collection.Update<Row> => {
      if (inserted.length > 0 && random.below(3) === 2) return [{ ...random.pick(inserted) }, -1]
      inserted.push({ k: random.below(size), v: random.below(size) })
      return [inserted.at(-1)!, 1 + Number(random.below(5) === 4)]
    }
    // In time order, some times are complete while others are under way, which is when there is most to save.
    if (pace === "gradual") {
      return times.flatMap((time) => [1, 2, 3].map(() => ({ time, records: random.list(2, update) })))
    }
    // The bounds of incomparable times stay open for long and get no input, so only remembered work can put them right.
    if (pace === "lingering") {
      return [
        ...[[0, 0], [0, 1], [1, 0], [0, 2], [2, 0]].map((time) => ({ time, records: [update(), update(), update()] })),
        ...Array.from({ length: 100 }, () => ({ time: [1, 1], records: [] }))
      ]
    }
    return random.list(7, () => ({ time: random.pick(times), records: random.list(4, update) }))
  })
  const at = (batches: Timed, time: unknown) =>
    bag(batches.filter((batch) => timestamp.lessEqual(batch.time, time)).flatMap(({ records }) => records))
  const sources = inputs.map((input) =>
    Testing.fromTimedInput(input, { schema: Collection.updateSchema(Row), timestamp })
  )
  return {
    description: { program: program.text, inputs },
    rows: program.build(sources.map(variable)),
    /** The contents at every time. */
    contents: (output: Timed) => times.map((time) => at(output, time)),
    expected: times.map((time) => program.model(inputs.map((input) => at(input, time))))
  }
}
