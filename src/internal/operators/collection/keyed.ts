/**
 * State by key, for totally ordered times. Only the present matters there, so no history is kept: a time's input is
 * applied to a ledger, and each group that it touched gives the difference between its rows before and after.
 */
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import type * as Stream from "../../../Stream.ts"
import * as Value from "../../../Value.ts"
import { type KeyReader, keyReaderOf } from "./loops.ts"
import {
  type AnyCollection,
  type AnySchema,
  type AnyUpdate,
  consolidateList,
  formatOf,
  type Grouping,
  keyOfFirst,
  updateSchema
} from "./update.ts"

/** An update, or any other pair whose first element decides its group. */
type Pair = readonly [unknown, unknown]

/** What is known about each group, by its number. A group that has had nothing added is empty. */
export interface Ledger<I, S> {
  /** How many entries it holds besides one for each group. */
  readonly extra: number
  reserve(limit: number): void
  add(groups: Int32Array, inputs: ReadonlyArray<I>): void
  /** The group's share of the output. */
  rows(group: number, key: unknown): ReadonlyArray<AnyUpdate>
  /** Whether the group is empty, so that its number can be used for another. */
  release(group: number): boolean
  save(group: number): S
  restore(group: number, state: S): void
}

export const noRows: ReadonlyArray<AnyUpdate> = []

export interface KeyedOptions<I, S> {
  readonly name: string
  readonly grouping: Grouping
  readonly output: AnySchema
  readonly state: Schema.Schema<S>
  readonly ledger: () => Ledger<I, S>
}

export const keyed = <I extends Pair, S>(
  self: Stream.Stream<I, unknown, unknown, unknown>,
  options: KeyedOptions<I, S>
): AnyCollection => {
  const readKeys = keyReaderOf(options.grouping)
  return Operator.unary(
    self,
    { name: options.name, contract: Exchange.byKey<I>(keyOfFirst(options.grouping)), output: formatOf(options.output) },
    ({ context, input, output }) => {
      const book = new Book(options, readKeys)
      const { frontier } = input
      // A time's input waits in its list until every earlier time is done.
      const pending = Operator.notificator(context, [input], output, (): Array<ReadonlyArray<I>> => [])
      /** The list of the time that the ledger has moved on to. */
      let open: Array<ReadonlyArray<I>> | undefined = undefined
      const waiting = (): Array<{ readonly time: unknown; readonly input: I }> =>
        [...pending.entries()].flatMap(([time, lists]) =>
          lists.flatMap((list) => list.map((input) => ({ time, input })))
        )
      const { get, schema: key } = options.grouping
      const time = context.timestamp.schema
      context.reportSize(() => book.size)
      context.state({
        name: "groups",
        schema: Schema.Struct({ key, state: options.state }),
        placement: { key: "key" },
        save: () => book.saveGroups(),
        restore: (saved) => saved.forEach(({ key, state }) => book.restoreGroup(key, state))
      })
      context.state({
        name: "touched",
        schema: Schema.Struct({ key, time, before: Schema.Array(updateSchema(options.output)) }),
        placement: { key: "key" },
        save: () => [...pending.entries()].flatMap(([time, lists]) => lists === open ? book.saveTouched(time) : []),
        restore(saved) {
          for (const { before, key, time } of saved) {
            open = pending.restore(time)
            book.restoreTouched(key, before)
          }
        }
      })
      context.state({
        name: "waiting",
        schema: Schema.Struct({ time, input: self.schema! }),
        placement: { key: Key.make((entry: { readonly input: I }) => get(entry.input[0]), key) },
        save: waiting,
        restore: (saved) => saved.forEach(({ input, time }) => pending.restore(time).push([input]))
      })

      const catchUp = (lists: Array<ReadonlyArray<I>>): void => {
        if (lists.length > 0) { for (const list of lists.splice(0)) book.apply(list) }
      }
      const close = (capability: Operator.Capability<unknown>, lists: Array<ReadonlyArray<I>>): void => {
        catchUp(lists)
        book.close(output.session(capability))
        open = undefined
      }
      return () => {
        for (let message = input.next(); message !== undefined; message = input.next()) {
          const lists = pending.at(message)
          if (pending.size === 1 && context.timestamp.compare(frontier.elements[0], message.time) === 0) open = lists
          if (lists === open) {
            catchUp(lists)
            book.apply(message.records)
          } else lists.push(message.records.slice())
        }
        pending.forEach(close)
      }
    }
  )
}

/** A ledger with its keys, and the groups that the open time has touched. */
class Book<I extends Pair, S> {
  private readonly readKeys: KeyReader
  private readonly inputKeys: Array<unknown> = []
  private readonly keys: Key.Index<unknown>
  private readonly ledger: Ledger<I, S>
  private readonly order: (a: unknown, b: unknown) => -1 | 0 | 1
  private readonly touched: Array<number> = []
  /** By group: its rows before the open time, if that has touched it. */
  private readonly before: Array<ReadonlyArray<AnyUpdate> | undefined> = []
  private groups: Int32Array = new Int32Array(16)

  constructor({ grouping, ledger, output }: KeyedOptions<I, S>, readKeys: KeyReader) {
    this.readKeys = readKeys
    this.keys = Key.index(grouping.schema)
    this.ledger = ledger()
    this.order = Value.order(output)
  }

  get size(): number {
    return this.keys.size + this.ledger.extra
  }

  apply(inputs: ReadonlyArray<I>): void {
    const { before, inputKeys, keys, ledger } = this
    if (this.groups.length < inputs.length) this.groups = new Int32Array(2 * inputs.length)
    const { groups } = this
    this.readKeys(inputs, inputKeys)
    keys.internAll(inputKeys, inputs.length, groups)
    this.reserve()
    for (let i = 0; i < inputs.length; i++) {
      const group = groups[i]
      if (before[group] !== undefined) continue
      before[group] = ledger.rows(group, keys.keyAt(group))
      this.touched.push(group)
    }
    ledger.add(groups, inputs)
  }

  close(session: Operator.Session<AnyUpdate, unknown>): void {
    const { before, keys, ledger, touched } = this
    for (let group = touched.pop(); group !== undefined; group = touched.pop()) {
      const key = keys.keyAt(group)
      const changes = ledger.rows(group, key).slice()
      for (const update of before[group]!) changes.push([update[0], -update[1]])
      for (const update of consolidateList(changes, this.order)) session.give(update)
      before[group] = undefined
      if (ledger.release(group)) keys.remove(key)
    }
  }

  saveGroups(): Array<{ readonly key: unknown; readonly state: S }> {
    const saved: Array<{ readonly key: unknown; readonly state: S }> = []
    this.keys.forEach((key, group) => saved.push({ key, state: this.ledger.save(group) }))
    return saved
  }

  saveTouched(time: unknown): Array<{ key: unknown; time: unknown; before: ReadonlyArray<AnyUpdate> }> {
    return this.touched.map((group) => ({ key: this.keys.keyAt(group), time, before: this.before[group]! }))
  }

  restoreGroup(key: unknown, state: S): void {
    this.ledger.restore(this.groupOf(key), state)
  }

  restoreTouched(key: unknown, before: ReadonlyArray<AnyUpdate>): void {
    const group = this.groupOf(key)
    this.before[group] = before
    this.touched.push(group)
  }

  private groupOf(key: unknown): number {
    const group = this.keys.intern(key)
    this.reserve()
    return group
  }

  private reserve(): void {
    const { limit } = this.keys
    if (limit === this.before.length) return
    while (this.before.length < limit) this.before.push(undefined)
    this.ledger.reserve(limit)
  }
}
