import { Effect, Schema } from "effect"
import { Aggregate, Arrangement, Collection, Stream, Timestamp, Value } from "effect-dataflow"
import { describe, expect, it } from "vitest"
import { everywhere } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import { changes, failure, history, Pair } from "./support.ts"

const gives = <A>(rows: Collection.Collection<A>, expected: Array<string>) =>
  everywhere(() => Effect.map(changes(rows), (lines) => expect(lines).toEqual(expected)))

const first = (pair: Pair) => pair[0]
const second = (pair: Pair) => pair[1]
const sums = (rows: Collection.Collection<Pair>) =>
  rows.pipe(
    Collection.aggregate({ key: first, aggregate: { sum: Aggregate.sum(second) } }),
    Collection.map(({ key, sum }) => [key, sum])
  )

const Named = Schema.Struct({ id: Schema.Int, name: Schema.String })
const byId = { on: "id" } as const

describe("aggregates", () => {
  it("drops a group whose records have all gone", () =>
    gives(sums(history(Pair, [[["a", 5], 1]], [[["a", 5], -1]])), [`0 +1 ["a",5]`, `1 -1 ["a",5]`]))

  it("replaces a group's row when a record goes", () =>
    gives(sums(history(Pair, [[["a", 1], 1], [["a", 2], 1]], [[["a", 2], -1]])), [
      `0 +1 ["a",3]`,
      `1 +1 ["a",1]`,
      `1 -1 ["a",3]`
    ]))

  it("remembers a retraction that comes before its record", () =>
    gives(sums(history(Pair, [[["a", 5], 1], [["a", 3], -1]], [[["a", 3], 1]])), [`1 +1 ["a",5]`]))

  it("leaves no rounding behind", () =>
    gives(sums(history(Pair, [[["a", 0.1], 1], [["a", 1e30], 1]], [[["a", 1e30], -1]])), [
      `0 +1 ["a",1e+30]`,
      `1 +1 ["a",0.1]`,
      `1 -1 ["a",1e+30]`
    ]))

  it("keeps large groups right, and reads few of their records for each change", async () => {
    const rng = random(1)
    const values = Array.from({ length: 5000 }, () => rng.below(4000))
    const steps = 12
    const sorted = values.toSorted((a, b) => a - b)
    const gone = (step: number) => sorted.slice(step * 400, (step + 1) * 400)
    const rows = history(
      Schema.Int,
      values.map((value) => [value, 1]),
      ...Array.from({ length: steps }, (_, step) => gone(step).map((value) => [value, -1] as const))
    )
    let added = 0
    const tally = Aggregate.make({
      state: Schema.Int,
      schema: Schema.Int,
      initial: () => 0,
      add: (count) => (added++, count + 1),
      merge: (a, b) => a + b,
      result: (count) => count
    })
    const summary = Collection.aggregate(rows, { aggregate: { least: Aggregate.min((n: number) => n), tally } })
    const page = Collection.topK(rows, { by: (n) => n, offset: 100, limit: 50 })
    const [summaries, pages] = await Effect.runPromise(
      Effect.all([Stream.runCollectEpochs(summary), Stream.runCollectEpochs(page)])
    )
    expect(summaries.map(({ records }) => records.find(([, diff]) => diff > 0)![0]))
      .toEqual(
        Array.from({ length: steps + 1 }, (_, step) => ({ least: sorted[step * 400], tally: 5000 - step * 400 }))
      )
    expect(added).toBeLessThan(5000 + steps * 100)
    const counts = new Map<number, number>()
    expect(pages.map(({ records }) => {
      for (const [value, diff] of records) counts.set(value, (counts.get(value) ?? 0) + diff)
      return [...counts].flatMap(([value, count]) => Array.from({ length: count }, () => value)).sort((a, b) => a - b)
    })).toEqual(Array.from({ length: steps + 1 }, (_, step) => sorted.slice(step * 400 + 100, step * 400 + 150)))
  })
})

describe("joins", () => {
  const [p, q, c, d] = [{ id: 1, name: "p" }, { id: 2, name: "q" }, { id: 1, name: "c" }, { id: 2, name: "d" }]
  const select = (a: typeof p, b: typeof p | null) => [a.name, b?.name ?? null]

  it("matches both of two batches that arrive before a step", () =>
    gives(
      Collection.join(history(Named, [], [[p, 1]], [[q, 1]]), history(Named, [[c, 1], [d, 1]]), { ...byId, select }),
      [
        `1 +1 ["p","c"]`,
        `2 +1 ["q","d"]`
      ]
    ))

  it("swaps a left join's null for the match at one time", () =>
    gives(Collection.join(history(Named, [[p, 1]]), history(Named, [], [[c, 1]]), { ...byId, kind: "left", select }), [
      `0 +1 ["p",null]`,
      `1 +1 ["p","c"]`,
      `1 -1 ["p",null]`
    ]))

  it("never makes an antijoin negative", () =>
    gives(
      Collection.antiJoin(history(Named, [[p, 1]]), history(Schema.Int, [[1, 1], [1, 1]]), {
        on: { left: "id", right: (id) => id }
      }),
      []
    ))

  it("matches lists of fields by position, and keys of different Schemas by value", () => {
    const Loose = Schema.Struct({ n: Schema.NullOr(Schema.Number), text: Schema.String })
    const loose = history(Loose, [[{ n: null, text: "p" }, 1], [{ n: 1.5, text: "p" }, 1], [{ n: 1, text: "p" }, 1]])
    const keys = { on: { left: ["n", "text"], right: ["id", "name"] } } as const
    return gives(Collection.semiJoin(loose, history(Named, [[p, 1]]), keys), [`0 +1 {"n":1,"text":"p"}`])
  })

  it("matches nothing with a key that is missing in whole or in part, as joins of streams do", async () => {
    const rows = history(Schema.Struct({ a: Schema.NullOr(Schema.Int), b: Schema.Int }), [[{ a: null, b: 1 }, 1]])
    const select = (left: unknown, right: unknown) => [left !== null, right !== null]
    const count = async (result: Collection.Collection<unknown>) => (await Effect.runPromise(changes(result))).length
    for (const on of ["a", ["a", "b"]] as const) {
      const outer = Collection.join(rows, rows, { on, kind: "full", select })
      expect(await Effect.runPromise(changes(outer))).toEqual(["0 +1 [false,true]", "0 +1 [true,false]"])
      expect(await count(Collection.semiJoin(rows, rows, { on }))).toBe(0)
      expect(await count(Collection.antiJoin(rows, rows, { on }))).toBe(1)
    }
    const both = ({ a, b }: { readonly a: number | null; readonly b: number }) => [a, b]
    expect(await count(Collection.join(rows, rows, { on: { left: both, right: both } }))).toBe(1)
    expect(await count(Collection.antiJoin(rows, rows, { on: { left: both, right: ["a", "b"] } }))).toBe(1)
  })

  it("sends a large product a little at a time", () =>
    everywhere((workers) => {
      const side = Collection.fromIterable(Array.from({ length: workers === 1 ? 300 : 40 }, (_, i) => i), {
        schema: Schema.Int
      })
      const product = Collection.join(side, side, {
        on: { left: () => 0, right: () => 0 },
        select: () => 0,
        schema: Schema.Int
      })
      return Effect.map(changes(product), (lines) => expect(lines).toEqual([`0 +${workers === 1 ? 90000 : 1600} 0`]))
    }))
})

describe("topK", () => {
  it("holds its size when a record is retracted by an equal fresh object", () =>
    gives(
      Collection.topK(history(Pair, [[["a", 1], 1], [["b", 2], 1], [["c", 3], 1]], [[["a", 1], -1]], [[["a", 4], 1]]), {
        by: second,
        limit: 2
      }),
      [`0 +1 ["a",1]`, `0 +1 ["b",2]`, `1 +1 ["c",3]`, `1 -1 ["a",1]`]
    ))

  it("splits ties between pages in the same way everywhere", async () => {
    const rows = history(Pair, [5, 3, 1, 3, 4, 3, 2].map((n, i) => [["gdaefcb"[i], n], 1]))
    const page = (offset: number) => Collection.topK(rows, { by: second, offset, limit: 3 })
    await gives(page(0), [`0 +1 ["a",1]`, `0 +1 ["b",2]`, `0 +1 ["c",3]`])
    await gives(page(3), [`0 +1 ["d",3]`, `0 +1 ["e",3]`, `0 +1 ["f",4]`])
  })

  it("sorts each field its own way", () =>
    gives(
      Collection.topK(
        history(Named, [[{ id: 1, name: "a" }, 1], [{ id: 2, name: "b" }, 1], [{ id: 2, name: "c" }, 1]]),
        {
          by: ["id", "name"],
          descending: [true, false],
          limit: 1
        }
      ),
      [`0 +1 {"id":2,"name":"b"}`]
    ))
})

describe("identity", () => {
  it("tells apart records whose hashes collide", async () => {
    const hash = Value.hash(Schema.String)
    const seen = new Map<number, string>()
    let clash: Array<string> = []
    for (let i = 0; clash.length === 0; i++) {
      const word = `w${i}`
      if (seen.has(hash(word))) clash = [seen.get(hash(word))!, word].sort()
      seen.set(hash(word), word)
    }
    const words = Collection.fromIterable(clash, { schema: Schema.String })
    const expected = clash.map((word) => `0 +1 "${word}"`).sort()
    await gives(Collection.distinct(words), expected)
    await gives(
      Collection.join(words, words, { on: { left: (word) => word, right: (word) => word }, select: (word) => word }),
      expected
    )
  })

  it("keeps awkward values through an arrangement, and cancels equal ones", async () => {
    class Point extends Schema.Class<Point>("Point")({ x: Schema.Number }) {}
    const Awkward = Schema.Struct({
      n: Schema.Number,
      ["__proto__"]: Schema.String,
      nested: Schema.Struct({ at: Schema.Date, note: Schema.optionalKey(Schema.String) }),
      point: Point
    })
    const make = (n: number): typeof Awkward.Type => ({
      n,
      ["__proto__"]: "\ud800\"",
      nested: { at: new Date(7) },
      point: new Point({ x: n })
    })
    const kept = [NaN, 2 ** 31, 0.5, -Infinity, ...Array.from({ length: 40 }, (_, i) => i + 1)]
    const rows = history(Awkward, [
      ...[0, NaN, ...kept].map((n) => [make(n), 2 ** 40] as const),
      ...[-0, NaN].map((n) => [make(n), -(2 ** 40)] as const)
    ])
    const updates = await Effect.runPromise(
      Stream.runCollect(Arrangement.toCollection(Arrangement.make(rows, () => 0)))
    )
    const order = Value.order(Schema.Number)
    expect(updates.sort(([a], [b]) => order(a.n, b.n))).toEqual(kept.sort(order).map((n) => [make(n), 2 ** 40]))
  })
})

describe("loops", () => {
  it("halves until nothing changes, although the body never consolidates", () =>
    gives(
      Collection.iterate(
        history(Schema.Int, [[12, 1], [5, 1]], [[12, -1], [40, 1]]),
        Collection.map((n) => n % 2 === 0 ? n / 2 : n)
      ),
      ["0 +1 3", "0 +1 5", "1 +1 5", "1 -1 3"]
    ))

  it("keeps the edges inside strongly connected components, with three coordinates of time", async () => {
    const Edge = Schema.Tuple([Schema.Int, Schema.Int])
    type Edge = typeof Edge.Type
    type Edges<T> = Collection.Collection<Edge, never, never, T>
    const [from, to] = [(edge: Edge) => edge[0], (edge: Edge) => edge[1]]
    // Keeps the edges whose ends are reached from the same least node, and turns them round.
    const trim = <T>(edges: Edges<T>): Edges<T> => {
      const own = Collection.flatMap(edges, (edge) => edge.map((node): Edge => [node, node]), { schema: Edge })
      const labels = Collection.iterate(
        own,
        (labels, enter) =>
          Collection.join(labels, enter(edges), {
            on: { left: from, right: from },
            select: (label, edge): Edge => [edge[1], label[1]],
            schema: Edge
          }).pipe(
            Collection.concat(enter(own)),
            Collection.reduce({ key: from, reduce: (_, [[least]]) => [[least, 1]], schema: Edge })
          )
      )
      const half = Collection.join(edges, labels, { on: { left: from, right: from } })
      return Collection.join(half, labels, { on: { left: ({ left }) => to(left), right: from } }).pipe(
        Collection.filter(({ left, right }) => left.right[1] === right[1]),
        Collection.map(({ left: { left: edge } }): Edge => [edge[1], edge[0]], { schema: Edge })
      )
    }
    const rng = random(3)
    const all = Array.from({ length: 40 }, (): Edge => [rng.below(12), rng.below(12)])
    const at = (time: number) => time < 0 ? [] : all.slice(2 * time, 2 * time + 20)
    const reaches = (edges: Array<Edge>, start: number, end: number) => {
      const seen = new Set([start])
      for (const node of seen) for (const [a, b] of edges) if (a === node) seen.add(b)
      return seen.has(end)
    }
    const cyclic = (time: number) => at(time).filter(([a, b]) => reaches(at(time), b, a))
    const differences = (contents: typeof at) =>
      history(
        Edge,
        ...Array.from({ length: 10 }, (_, time) => [
          ...contents(time).map((edge) => [edge, 1] as const),
          ...contents(time - 1).map((edge) => [edge, -1] as const)
        ])
      )
    const expected = await Effect.runPromise(changes(differences(cyclic)))
    expect(expected.filter((line) => line.includes(" -")).length).toBeGreaterThan(5)
    const actual = changes(Collection.iterate(differences(at), (edges) => trim(trim(edges))))
    expect(await Effect.runPromise(actual)).toEqual(expected)
  })

  it("solves collections that are defined by each other", async () => {
    const next = <T>(numbers: Collection.Collection<number, never, never, T>) =>
      numbers.pipe(Collection.map((n) => n + 1), Collection.filter((n) => n < 5))
    const start = history(Schema.Int, [[0, 1]], [[0, -1], [2, 1]])
    const { even, odd } = Collection.iterateAll({ even: start, odd: history(Schema.Int) }, ({ even, odd }, enter) => ({
      even: Collection.concat(enter(start), next(odd)),
      odd: next(even)
    }))
    await gives(even, ["0 +1 0", "0 +1 2", "0 +1 4", "1 -1 0"])
    await gives(odd, ["0 +1 1", "0 +1 3", "1 -1 1"])
  })
})

describe("streams", () => {
  it("keeps the last upsert of each key", () => {
    const upserts = Stream.map(
      history(Schema.Array(Schema.String), [[["a=1", "b=1", "a=2"], 1]], [[["a=2", "b=", "c="], 1]], [[["a=3"], 1]]),
      ([commands]) => commands
    ).pipe(
      Stream.flatMap((commands) =>
        commands.map((command) => [command[0], command.length > 2 ? command : undefined] as const)
      )
    )
    return gives(Collection.fromUpserts(upserts), [
      `0 +1 "a=2"`,
      `0 +1 "b=1"`,
      `1 -1 "b=1"`,
      `2 +1 "a=3"`,
      `2 -1 "a=2"`
    ])
  })

  it("gives back what a collection gains", async () => {
    const gained = Collection.insertions(history(Schema.Int, [[1, 2], [2, 1], [2, -1]], [[1, -1], [3, 1]]))
    expect(await Effect.runPromise(Stream.runCollectEpochs(gained))).toEqual([
      { time: 0, records: [1, 1] },
      { time: 1, records: [3] }
    ])
  })
})

describe("refusals", () => {
  const rows = history(Named, [[{ id: 1, name: "a" }, 1]])
  const unordered = Timestamp.make({ ...Timestamp.number, name: "plain", lattice: undefined })
  const pairs = Timestamp.product(Timestamp.number, Timestamp.number)
  const arranged = Arrangement.make(rows, "id")
  const huge = history(Named, [[{ id: 1, name: "a" }, 2 ** 30]])

  it.each<[Stream.Stream<unknown, never, never, unknown>, RegExp]>([
    [Collection.join(rows, rows, { on: { left: "id" } }), /^join: its right side needs a key/],
    [Collection.join(rows, arranged, { on: { left: "id", right: "id" } }), /has a key already/],
    [Collection.join(rows, arranged, byId), /has a key already/],
    [
      Collection.join(rows, rows, { on: { left: ["id"], right: ["id", "name"] } }),
      /left key has 1 fields, but its right key has 2/
    ],
    [
      Collection.join(rows, rows, { on: { left: "nope" as never, right: "name" } }),
      /^join \(left\): there is no field "nope"/
    ],
    [Collection.join(rows, rows, { ...byId, kind: "outer" as never }), /^join: kind must be one of inner, left, /],
    [
      Collection.join(rows, rows, { on: { left: "id", right: "name" } }),
      /never be equal: number on the left, string on/
    ],
    [
      Collection.antiJoin(rows, arranged, { on: { left: ["id", "name"] } }),
      /never be equal: list on the left, number on/
    ],
    [
      Collection.semiJoin(rows, rows, { on: { left: ["id", "name"], right: ["name", "id"] } }),
      /^semiJoin: the keys can never be equal: number on the left, string on the right/
    ],
    [Collection.reduce(arranged, { key: "name", reduce: () => [] } as never), /^reduce: .* has a key already/],
    [Collection.iterate(rows, (same) => same, { rounds: 1.5 }), /^iterate: rounds must be a whole number/],
    [Collection.iterate(rows, () => undefined as never), /^iterate: its body must give a collection/],
    [Collection.join(huge, huge, byId), /^join failed .* within 53 bits/],
    [Collection.topK(rows, { by: "id", limit: -1 }), /^topK: the limit must be/],
    [Collection.topK(rows, { by: "id", limit: 1, offset: 0.5 }), /^topK: the offset must be/],
    [Collection.iterate(rows, (same) => same, { rounds: 0 }), /^iterate: rounds must be .* at least 1/],
    [Collection.distinct(history(Named, [[{ id: 1, name: "a" }, 0.5]])), /(must be|expected) an integer/],
    [
      Arrangement.toCollection(Arrangement.make(history(Named, [[{ id: 1, name: 2 as never }, 1]]), "id")),
      /name: expected a string/
    ],
    [
      Arrangement.toCollection(Arrangement.make(Collection.fromIterable([1], { timestamp: unordered }), (n) => n)),
      /"plain" has no lattice/
    ],
    [
      Collection.fromUpserts(Stream.fromIterable([[1, 1] as const], { timestamp: pairs })),
      /needs totally ordered times/
    ]
  ])("says what is wrong (%#)", async (stream, message) => expect(await failure(stream)).toMatch(message))
})
