/** Threshold and top-k. Like aggregates, each keeps a ledger where times are totally ordered, and is a reduction elsewhere. */
import type { Order } from "effect/Order"
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import * as Value from "../../../Value.ts"
import { assertOrdered, describeKey } from "../aggregate/index.ts"
import { arrange } from "./arrange.ts"
import { Bag } from "./bag.ts"
import type { LedgerOptions } from "./ledger.ts"
import { ledgered } from "./ledgered.ts"
import { BagLedger, countLedger } from "./ledgers.ts"
import { reduceArranged, type Reducing } from "./reduce.ts"
import {
  type AnyCollection,
  type AnyKey,
  type AnySchema,
  type AnyUpdate,
  byRecord,
  described,
  type Grouping,
  itself,
  recordSchema,
  together,
  updateSchema
} from "./update.ts"

export const summarise = <S>(self: AnyCollection, options: LedgerOptions<AnyUpdate, S> & Reducing): AnyCollection => {
  if (self.timestamp.total) return ledgered(described(self), options)
  const meaning = { ...options.meaning, key: options.grouping.meaning }
  return reduceArranged(arrange(self, `${options.name} (input)`, () => options.grouping, meaning), {
    ...options,
    meaning
  })
}

export const groupBy = (key: AnyKey | undefined, record: AnySchema): Grouping =>
  key === undefined ? together : {
    ...byRecord(record),
    ...Key.resolve(key as (record: unknown) => unknown, record),
    meaning: describeKey(key)
  }

/** `row` gives the output for a record whose count is not zero. */
export const byCount = (
  self: AnyCollection,
  options: Omit<Reducing, "reducer">,
  row: (record: unknown, count: number) => AnyUpdate
): AnyCollection =>
  summarise(self, {
    ...options,
    grouping: byRecord(recordSchema(self)),
    formerState: Schema.Int,
    reducer: () => (_, [[record, count]]) => [row(record, count)],
    ledger: countLedger(recordSchema(self), row)
  })

export interface Ranking {
  readonly key?: AnyKey | undefined
  readonly by: AnyKey
  readonly descending?: boolean | ReadonlyArray<boolean> | undefined
  readonly offset?: number | undefined
  readonly limit: number
}

/** Ties are broken by the records themselves, so that every run agrees. */
const rankOrder = ({ by, descending = false }: Ranking, record: AnySchema): Order<unknown> => {
  const keys = typeof by === "object" ? by : [by]
  if (typeof descending === "object" && descending.length !== keys.length) {
    throw new Error(`\`descending\` has ${descending.length} entries, but \`by\` has ${keys.length}`)
  }
  return keys.reduceRight((rest: Order<unknown>, key, i): Order<unknown> => {
    const { get, schema } = Key.resolve(key as (record: unknown) => unknown, record)
    assertOrdered(schema, typeof key === "string" ? `the field "${key}"` : "`by`")
    const order = Value.order(schema)
    return (typeof descending === "object" ? descending[i] : descending)
      ? (a, b) => order(get(b), get(a)) || rest(a, b)
      : (a, b) => order(get(a), get(b)) || rest(a, b)
  }, Value.order(record))
}

export const topK = (self: AnyCollection, name: string, ranking: Ranking): AnyCollection => {
  const { by, descending = false, key, limit, offset = 0 } = ranking
  if (!(Number.isSafeInteger(offset) && offset >= 0)) {
    throw new Error(`the offset must be a whole number, not ${offset}`)
  }
  if (!(limit === Infinity || (Number.isSafeInteger(limit) && limit >= 0))) {
    throw new Error(`the limit must be a whole number or Infinity, not ${limit}`)
  }
  const record = recordSchema(self)
  const order = rankOrder(ranking, record)
  const page = (bag: Bag): ReadonlyArray<AnyUpdate> => {
    const rows: Array<AnyUpdate> = []
    bag.slice(offset, offset + limit, rows)
    return rows
  }
  const grouping = groupBy(key, record)
  return summarise(self, {
    name,
    meaning: { order: describeKey(by), descending: String(descending), offset: String(offset), limit: String(limit) },
    grouping,
    output: record,
    container: self.container,
    formerState: Schema.Array(updateSchema(record)),
    ledger: (context, identity) =>
      new BagLedger(context, identity, { key: grouping.schema, project: itself, value: record, order, rows: page }),
    reducer: () => (_, records) => {
      const bag = new Bag()
      for (const [value, count] of records) bag.add(value, count, order)
      return page(bag)
    }
  })
}
