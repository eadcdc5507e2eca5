/** Revenue by region, over two of PostgreSQL's tables. */
import { Schema } from "effect"
import { Aggregate, Collection } from "effect-dataflow"
import * as Replication from "effect-dataflow/node/Replication"

const Amount = Schema.NullOr(Schema.BigDecimal)
const Customer = Schema.Struct({ id: Schema.Int, region: Schema.NullOr(Schema.String) })
const Order = Schema.Struct({ customer: Schema.NullOr(Schema.Int), amount: Amount })
const Sale = Schema.Struct({ region: Schema.NullOr(Schema.String), amount: Amount })

export const Revenue = Schema.Struct({ region: Schema.NullOr(Schema.String), orders: Schema.Int, amount: Amount })

/** What the dataflow keeps up to date. A primary key cannot be null, so customers without a region are left out. */
export const QUERY = `
  SELECT region, count(*) AS orders, sum(amount) AS amount FROM orders JOIN customers ON customers.id = customer
  WHERE region IS NOT NULL GROUP BY region`

/** `slot` names the slot and the publication. */
export const revenueOf = (slot: string) => {
  const { customers, orders } = Replication.tables(slot, { customers: Customer, orders: Order })
  return Collection.join(orders, Collection.filter(customers, ({ region }) => region !== null), {
    on: { left: "customer", right: "id" },
    select: ({ amount }, { region }) => ({ region, amount }),
    schema: Sale
  }).pipe(
    Collection.aggregate({ key: "region", aggregate: { orders: Aggregate.count, amount: Aggregate.sum("amount") } })
  )
}
