/**
 * Count windows. Which window a record is in depends on every earlier record of its key, so records go to the key's
 * owner as they are, and wait there until the frontier has passed them. They are then counted off into panes.
 */
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import * as Operator from "../../../Operator.ts"
import type { Stream } from "../../engine/graph/index.ts"
import { exactOrderOf, shapeOf } from "../../value/index.ts"
import { boxingOf, describeKey, keysOf } from "../aggregate/index.ts"
import { advance, checkedTime, select, timeOf } from "../record/index.ts"
import { type Counting, type Item, Runs } from "./runs.ts"
import { meaningOf } from "./stages.ts"

const itemsOf = <E, R>(
  self: Stream<unknown, E, R>,
  { grouping, name, times }: Counting,
  schema: Schema.Schema<Item>
): Stream<Item, E, R> =>
  Operator.unary(
    // Items are put in order by their values, which must not depend on how they came.
    select(self, [...grouping.selectors.map((selector) => ({ ...selector, packed: false })), ...times.selectors]),
    { name: `${name} (select)`, stateless: true, output: { schema } },
    ({ input, output }) => {
      const [timesOf, boxings] = [times.reader(), grouping.plan.columns.map(boxingOf)]
      return () =>
        input.forEach((message) => {
          const { container } = message
          const [keys, times, session] = [keysOf(grouping, container), timesOf(message), output.session(message)]
          const columns = container.columns.slice(0, grouping.plan.columns.length)
          for (let i = 0; i < container.length; i++) {
            const time = checkedTime(times[i], message.time)
            const values = columns.map((column, at) => boxings[at].box(column[i]))
            session.give({ key: keys === undefined ? null : keys[i], time, values })
          }
        })
    }
  )

/** Takes out about a batch of the items before the frontier. Those of one time are put in order together. */
const takeDue = (waiting: Operator.OrderedIndex<Item>, frontier: number, most: number): Array<Item> => {
  const items = [waiting.shift()]
  while (waiting.earliest < frontier && (items.length < most || waiting.earliest === items[items.length - 1].time)) {
    items.push(waiting.shift())
  }
  return items
}

export const counted = <E, R>(self: Stream<unknown, E, R>, counting: Counting): Stream<unknown, E, R> => {
  const { grouping, name, partial, slide } = counting
  const values: Schema.Schema<ReadonlyArray<unknown>> = Schema.Tuple(grouping.plan.columns.map(({ schema }) => schema))
  const schema: Schema.Schema<Item> = Schema.Struct({ key: grouping.keySchema, time: Schema.Number, values })
  const [byValues, byKey] = [values, grouping.keySchema].map((schema) => exactOrderOf(shapeOf(schema)))
  // Equal keys can differ in their zone, which must not depend on arrival either.
  const order = (a: Item, b: Item): number => a.time - b.time || byValues(a.values, b.values) || byKey(a.key, b.key)
  // A window that is cut short comes out when the input ends, long after the time of its last record.
  const eventTime = partial && slide > 1 ? undefined : "end"
  return Operator.unary(
    itemsOf(self, counting, schema),
    { name, contract: Exchange.byKey<Item>("key"), output: { schema: grouping.rowSchema, eventTime } },
    ({ context, input, output }) => {
      const { batchSize } = context
      const runs = new Runs(counting, context)
      const placement = { key: "key" } as const
      const waiting = context.orderedIndex<Item>({
        name: "waiting",
        value: schema,
        placement,
        meaning: {
          ...meaningOf(counting, "counts"),
          values: describeKey(grouping.plan.columns.map(({ field }) => field ?? ""))
        }
      })
      const capability = output.initial(context.timestamp.minimum)
      const keep = (items: ReadonlyArray<Item>): void => items.forEach((item) => waiting.insert(item.time, item))
      context.formerState({ name: "waiting", schema, placement, restore: keep })
      return Operator.pausable(context, function*() {
        input.forEach((message) => keep(message.records))
        const frontier = timeOf(input)
        while (waiting.earliest < frontier) {
          const items = takeDue(waiting, frontier, batchSize)
          items.sort(order)
          advance(capability, items[0].time)
          for (let from = 0; from < items.length; from += batchSize) {
            runs.add(items.slice(from, from + batchSize), output.session(capability))
            yield
          }
        }
        if (frontier === Infinity && partial) yield* runs.flush(() => output.session(capability))
        advance(capability, frontier)
      })
    }
  )
}
