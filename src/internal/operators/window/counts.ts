/**
 * Count windows. Which window a record is in depends on every earlier record of its key, so records go to the key's
 * owner as they are, and wait there until the frontier has passed them. They are then counted off into panes.
 */
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Stream from "../../../Stream.ts"
import * as Value from "../../../Value.ts"
import { Accumulators } from "../aggregate/accumulators.ts"
import type { Grouping } from "../aggregate/groups.ts"
import { badTime, type EventTimes } from "../record/eventTimes.ts"
import { advance, timeOf } from "../record/frontiers.ts"
import { Heap } from "../record/heap.ts"
import { isTime } from "../record/millis.ts"
import { keysOf } from "./stages.ts"

export interface Counting {
  readonly name: string
  readonly grouping: Grouping
  readonly times: EventTimes
  readonly size: number
  readonly slide: number
  readonly partial: boolean
}

/** All that a count window needs of a record. */
interface Item {
  readonly key: unknown
  readonly time: number
  readonly values: ReadonlyArray<unknown>
}

/** Records of one key that are in all the same windows. */
interface Pane {
  /** The position of its first record. */
  readonly from: number
  readonly start: number
  readonly group: number
}

/** The records of one key that a window still needs. Positions matter only modulo the slide. */
interface Run {
  count: number
  end: number
  readonly panes: Array<Pane>
}

interface Closed {
  readonly key: unknown
  readonly end: number
  readonly panes: ReadonlyArray<Pane>
}

class Runs {
  private readonly counting: Counting
  private readonly accumulators: Accumulators
  private readonly keys: Key.Index<unknown>
  private readonly runs: Array<Run | undefined> = []

  constructor(counting: Counting) {
    this.counting = counting
    this.accumulators = new Accumulators(counting.grouping.plan, false)
    this.keys = Key.index(counting.grouping.keySchema)
  }

  /** The items are in order. Windows close after all have been added, as each pane is complete by its window's end. */
  add(items: ReadonlyArray<Item>, output: Operator.Session<unknown, unknown>): void {
    const { accumulators, counting: { grouping, size, slide } } = this
    const groups = accumulators.groupsFor(items.length)
    const closed: Array<Closed> = []
    const spent: Array<Pane> = []
    items.forEach(({ key, time }, i) => {
      const id = this.keys.intern(key)
      const run = this.runs[id] ??= { count: 0, end: time, panes: [] }
      const { count, panes } = run
      if (count % slide === 0 || (count + size) % slide === 0) {
        panes.push({ from: count, start: time, group: accumulators.acquire() })
      }
      groups[i] = panes[panes.length - 1].group
      run.end = time
      if (++run.count % slide !== 0) return
      closed.push({ key: this.keys.keyAt(id), end: time, panes: panes.slice() })
      while (panes.length > 0 && panes[0].from < run.count + slide - size) spent.push(panes.shift()!)
      if (panes.length === 0) this.runs[this.keys.remove(key)] = undefined
    })
    const columns = grouping.plan.columns.map((_, column) => items.map(({ values }) => values[column]))
    accumulators.add(groups, columns, items.length)
    for (const window of closed) this.emit(window, output)
    for (const { group } of spent) accumulators.release(group)
  }

  /** Emits the window that each key was filling, if it has records that were in no other. */
  flush(output: () => Operator.Session<unknown, unknown>): void {
    this.keys.forEach((key, id) => {
      const { count, end, panes } = this.runs[id]!
      if (count % this.counting.slide !== 0) this.emit({ key, end, panes }, output())
    })
    this.keys.clear()
    this.runs.length = 0
  }

  declare(context: Operator.Context<number>): void {
    const { accumulators, counting: { grouping, size, slide }, keys, runs } = this
    const pane = Schema.Struct({ from: Schema.Int, start: Schema.Number, state: grouping.plan.partial })
    context.state({
      name: `counts of ${size} every ${slide}`,
      schema: Schema.Struct({
        key: grouping.keySchema,
        count: Schema.Int,
        end: Schema.Number,
        panes: Schema.Array(pane)
      }),
      placement: { key: "key" },
      save: () =>
        runs.flatMap((run, id) =>
          run === undefined ? [] : [{
            ...run,
            key: keys.keyAt(id),
            panes: run.panes.map(({ from, group, start }) => ({
              from,
              start,
              state: accumulators.table.partial(group)
            }))
          }]
        ),
      restore: (entries) => {
        for (const { count, end, key, panes } of entries) {
          const restored = panes.map(({ from, start }) => ({ from, start, group: accumulators.acquire() }))
          restored.forEach(({ group }, at) => accumulators.mergePartial(group, panes[at].state))
          runs[keys.intern(key)] = { count, end, panes: restored }
        }
      }
    })
  }

  private emit({ end, key, panes }: Closed, output: Operator.Session<unknown, unknown>): void {
    const { accumulators } = this
    const total = accumulators.acquire()
    for (const { group } of panes) accumulators.table.merge(total, accumulators.table, group)
    output.give(this.counting.grouping.row(key, accumulators.table, total, { start: panes[0].start, end }))
    accumulators.release(total)
  }
}

const itemsOf = <E, R>(
  self: Stream.Stream<unknown, E, R>,
  { grouping, name, times }: Counting,
  schema: Schema.Schema<Item>
): Stream.Stream<Item, E, R> =>
  Operator.unary(
    Stream.select(self, [...grouping.selectors, ...times.selectors]),
    { name: `${name} (select)`, stateless: true, output: { schema } },
    ({ input, output }) => {
      const timesOf = times.reader()
      return () =>
        input.forEach((message) => {
          const { container } = message
          const [keys, times, session] = [keysOf(grouping, container), timesOf(message), output.session(message)]
          const columns = container.columns.slice(0, grouping.plan.columns.length)
          for (let i = 0; i < container.length; i++) {
            // Adding zero turns -0 into 0, which ties with it.
            const time = times[i] + 0
            if (time < message.time || !isTime(time)) throw badTime(time, message.time)
            session.give({ key: keys === undefined ? null : keys[i], time, values: columns.map((column) => column[i]) })
          }
        })
    }
  )

export const counted = <E, R>(self: Stream.Stream<unknown, E, R>, counting: Counting): Stream.Stream<unknown, E, R> => {
  const { grouping, name, partial, slide } = counting
  const values: Schema.Schema<ReadonlyArray<unknown>> = Schema.Tuple(grouping.plan.columns.map(({ schema }) => schema))
  const schema: Schema.Schema<Item> = Schema.Struct({ key: grouping.keySchema, time: Schema.Number, values })
  const byValues = Value.order(values)
  const order = (a: Item, b: Item): number => a.time - b.time || byValues(a.values, b.values)
  // A window that is cut short comes out when the input ends, long after the time of its last record.
  const eventTime = partial && slide > 1 ? undefined : "end"
  return Operator.unary(
    itemsOf(self, counting, schema),
    { name, contract: Exchange.byKey<Item>("key"), output: { schema: grouping.rowSchema, eventTime } },
    ({ context, input, output }) => {
      const runs = new Runs(counting)
      const waiting = new Heap<Item>()
      const capability = output.initial(context.timestamp.minimum)
      const keep = (items: ReadonlyArray<Item>): void => items.forEach((item) => waiting.push(item.time, item))
      runs.declare(context)
      context.state({ name: "waiting", schema, placement: { key: "key" }, save: () => waiting.all, restore: keep })
      return () => {
        input.forEach((message) => keep(message.records))
        const frontier = timeOf(input)
        while (waiting.earliest < frontier) {
          const items = [waiting.pop()]
          // Records of one time are put in order together.
          while (waiting.earliest < frontier && (items.length < 1024 || waiting.earliest === items.at(-1)!.time)) {
            items.push(waiting.pop())
          }
          runs.add(items.sort(order), output.session(capability))
          if (context.shouldYield()) return context.activate()
        }
        if (frontier === Infinity && partial) runs.flush(() => output.session(capability))
        advance(capability, frontier)
      }
    }
  )
}
