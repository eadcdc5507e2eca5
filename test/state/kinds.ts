/** An operator that keeps every kind of state and changes it on command, and a model of what it ends up holding. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Exchange, Operator, Source, Stream } from "effect-dataflow"
import { join } from "node:path"
import { type Random, random } from "../support/random.ts"

const actions = ["add", "add", "add", "remove", "merge", "clear"] as const
const Command = Schema.Struct({ action: Schema.Literals(actions), key: Schema.Int, n: Schema.Int })
export type Command = typeof Command.Type

const Item = Schema.Struct({ key: Schema.Int, n: Schema.Int })
type Item = typeof Item.Type

export const commands = (random: Random, most: number, keys = 12): Array<Array<Command>> =>
  random.list(
    most,
    () => random.list(6, () => ({ action: random.pick(actions), key: random.below(keys), n: random.below(6) }))
  )

/** The script whose checkpoint is a fixture, and where that was taken. Neither it nor the operator may change. */
export const stored = {
  script: Array.from({ length: 30 }, (_, seed) => commands(random(seed), 3).flat()),
  middle: 22,
  folder: join(import.meta.dirname, "../fixtures/checkpoint-v2")
}

/** Some are long enough to be tracked in several stretches. */
const rowsFor = (key: number, n: number): Array<Item> =>
  Array.from({ length: n === 5 ? 140 : n }, (_, n) => ({ key, n }))

const total = (items: ReadonlyArray<Item>) => `${items.length} ${items.reduce((sum, { n }) => sum + n * n, 0)}`

export const model = (script: ReadonlyArray<ReadonlyArray<Command>>): Array<string> => {
  const keys = new Set(script.flat().map(({ key }) => key))
  return [...keys].flatMap((key) => {
    let [added, times, rows]: [Array<number>, Array<number>, Array<Item>] = [[], [], []]
    let counts = new Map<number, number>()
    for (const { action, n } of script.flat().filter((command) => command.key === key)) {
      if (action === "clear") [added, times, rows, counts] = [[], [], [], new Map()]
      if (action === "add") {
        added.push(n)
        times.push(n)
        rows.push(...rowsFor(key, n))
        counts.set(n, (counts.get(n) ?? 0) + 1)
      }
      if (action === "remove") {
        times = times.filter((time) => time !== n)
        rows = rows.filter((row) => row.n !== n)
        counts.delete(n)
      }
    }
    return [
      ...added.length > 0 ? [`table ${key} ${added.join()}`] : [],
      ...[...counts].map(([n, count]) => `section ${key} ${n} ${count}`),
      ...times.map((time) => `index ${key} ${time}`),
      ...rows.length > 0 ? [`batches ${key} ${total(rows)}`] : []
    ]
  }).sort()
}

const heldBatches = (context: Operator.Context) => {
  const byKey = new Map<number, Array<{ rows: Array<Item>; gone: Set<number>; held: Operator.HeldRows }>>()
  const of = (key: number) => byKey.get(key) ?? byKey.set(key, []).get(key)!
  const readable = (rows: Array<Item>): Operator.Rows<Item> => {
    let released = false
    const check = () => {
      if (released) throw new Error("rows were used after their release")
    }
    return { length: rows.length, rowAt: (row) => (check(), rows[row]), release: () => (check(), released = true) }
  }
  const add = (key: number, rows: Array<Item>) =>
    of(key).push({ rows, gone: new Set(), held: batches.add(readable(rows)) })
  const batches = context.batches<Item>({
    name: "batches",
    schema: Item,
    placement: { key: "key" },
    restore(rows) {
      for (const key of new Set(rows.map(({ key }) => key))) add(key, rows.filter((row) => row.key === key))
    }
  })
  const live = (key: number) => of(key).flatMap(({ gone, rows }) => rows.filter((_, row) => !gone.has(row)))
  return {
    add,
    remove(key: number, n: number) {
      for (const { gone, held, rows } of of(key)) {
        rows.forEach((item, row) => item.n === n && (gone.add(row), held.remove(row)))
      }
    },
    merge(key: number) {
      const rows = live(key)
      byKey.set(key, [{
        rows,
        gone: new Set(),
        held: batches.replace(of(key).map(({ held }) => held), readable(rows))
      }])
    },
    clear: (key: number) => of(key).splice(0).forEach(({ held }) => held.drop()),
    lines: () =>
      [...byKey.keys()].filter((key) => live(key).length > 0).map((key) => `batches ${key} ${total(live(key))}`)
  }
}

/** One partition, so that each key's commands keep their order. With `stopAt`, it goes slowly and then waits there for ever. */
export const source = (script: ReadonlyArray<ReadonlyArray<Command>>, stopAt?: number) =>
  Stream.fromSource(Source.make({
    name: "commands",
    schema: Command,
    position: Schema.Int,
    partitions: Effect.succeed(["only"]),
    read: (_, { from = 0 }: { readonly from: number | undefined }) =>
      EffectStream.fromIterable([...script.keys()].slice(from), { chunkSize: 1 }).pipe(
        EffectStream.tap((at) => stopAt === undefined ? Effect.yieldNow : Effect.sleep(at === stopAt ? Infinity : 500)),
        EffectStream.map((at) => ({ records: script[at], position: at + 1 }))
      )
  }))

export const everyKind = (stream: Stream.Stream<Command, unknown>) =>
  Operator.unary(
    stream,
    { name: "kinds", contract: Exchange.byKey("key"), output: { schema: Schema.String } },
    ({ context, input, output }) => {
      const capability = output.initial()
      const table = context.table({
        name: "table",
        key: Schema.Int,
        value: Schema.mutable(Schema.Array(Schema.Int)),
        initial: () => []
      })
      const sections = context.sectionedTable({
        name: "sections",
        label: Schema.Int,
        key: Item,
        value: Schema.Struct({ count: Schema.Int, seen: Schema.Boolean }),
        placement: { key: "key" },
        initial: () => ({ count: 0, seen: true })
      })
      const index = context.orderedIndex({ name: "index", value: Item, placement: { key: "key" } })
      const batches = heldBatches(context)
      const unindex = (test: (item: Item) => boolean) => {
        for (const cursor = index.from(-Infinity); !cursor.done;) {
          if (test(cursor.value)) cursor.remove()
          else cursor.next()
        }
      }
      const apply = ({ action, key, n }: Command) => {
        if (action === "add") {
          const [own, id] = [table.add(key), sections.section(key).add({ key, n })]
          table.get(own).push(n)
          sections.set(id, { ...sections.get(id), count: sections.get(id).count + 1 })
          index.insert(n, { key, n })
          batches.add(key, rowsFor(key, n))
        } else if (action === "remove") {
          const id = sections.findSection(key)?.find({ key, n }) ?? -1
          if (id >= 0) sections.remove(id)
          unindex((item) => item.key === key && item.n === n)
          batches.remove(key, n)
        } else if (action === "clear") {
          if (table.find(key) >= 0) table.remove(table.find(key))
          sections.findSection(key)?.drop()
          unindex((item) => item.key === key)
          batches.clear(key)
        } else batches.merge(key)
      }
      let done = false
      return () => {
        input.forEach((message) => message.records.forEach(apply))
        if (done || input.frontier.elements.length > 0) return
        const session = output.session(capability)
        for (const id of table.ids()) session.give(`table ${table.keyAt(id)} ${table.get(id).join()}`)
        for (const section of sections.sections()) {
          for (const id of section.ids()) {
            session.give(`section ${section.label} ${sections.keyAt(id).n} ${sections.get(id).count}`)
          }
        }
        for (const cursor = index.from(-Infinity); !cursor.done; cursor.next()) {
          session.give(`index ${cursor.value.key} ${cursor.time}`)
        }
        session.giveAll(batches.lines())
        // A checkpoint may still be cut, and must not hold what has been sent.
        for (const key of Array.from(table.ids(), (id) => table.keyAt(id))) apply({ action: "clear", key, n: 0 })
        done = true
        capability.drop()
      }
    }
  )
