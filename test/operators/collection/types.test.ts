import { Schema } from "effect"
import { Aggregate, Arrangement, Collection } from "effect-dataflow"
import { expectTypeOf, it } from "vitest"

const Order = Schema.Struct({ customer: Schema.Int, total: Schema.Number })
const Customer = Schema.Struct({ id: Schema.Int, name: Schema.String })
type Order = typeof Order.Type
type Customer = typeof Customer.Type
type Pair<A, B> = { readonly left: A; readonly right: B }
type Of<A> = Collection.Collection<A>

const orders = Collection.input({ schema: Order })
const customers = Collection.input({ schema: Customer })
const keys = { on: { left: "customer", right: "id" } } as const

it("infers the records of joins", () => {
  expectTypeOf(Collection.join(orders, customers, keys)).toEqualTypeOf<Of<Pair<Order, Customer>>>()
  const kept = orders.pipe(Collection.join(customers, { ...keys, kind: "left" }))
  expectTypeOf(kept).toEqualTypeOf<Of<Pair<Order, Customer | null>>>()
  const sides = Collection.join(orders, customers, { ...keys, select: (a, b) => ({ a, b }), kind: "right" })
  expectTypeOf(sides).toEqualTypeOf<Of<{ a: Order | null; b: Customer }>>()
  const piped = orders.pipe(Collection.join(customers, { ...keys, kind: "full", select: (a, b) => ({ a, b }) }))
  expectTypeOf(piped).toEqualTypeOf<Of<{ a: Order | null; b: Customer | null }>>()
  const inline = Collection.join(Collection.distinct(orders), customers.pipe(Collection.distinct()), {
    on: { left: "customer", right: "id" },
    kind: "left"
  })
  expectTypeOf(inline).toEqualTypeOf<Of<Pair<Order, Customer | null>>>()
  const nested = orders.pipe(
    Collection.join(Collection.map(customers, (customer) => customer), { on: { left: "customer", right: "id" } })
  )
  expectTypeOf(nested).toEqualTypeOf<Of<Pair<Order, Customer>>>()
  expectTypeOf(orders.pipe(Collection.antiJoin(customers, keys))).toEqualTypeOf<Of<Order>>()
  const names = Collection.join(orders, Arrangement.make(customers, "id"), {
    on: { left: "customer" },
    select: (_, { name }) => name
  })
  expectTypeOf(names).toEqualTypeOf<Of<string>>()
  const totals = orders.pipe(Collection.join(customers, { ...keys, select: ({ total }) => total }))
  expectTypeOf(totals).toEqualTypeOf<Of<number>>()
  const pairs = Collection.join(orders, Arrangement.make(customers, "id"), { on: { left: "customer" } })
  expectTypeOf(pairs).toEqualTypeOf<Of<Pair<Order, Customer>>>()
  // @ts-expect-error: customers have no such field.
  Collection.join(orders, customers, { on: "customer" })
})

it("infers keys and results of reductions", () => {
  const sums = orders.pipe(Collection.aggregate({ key: "customer", aggregate: { sum: Aggregate.sum("total") } }))
  expectTypeOf(sums).toEqualTypeOf<Of<{ readonly customer: number; readonly sum: number }>>()
  const sizes = orders.pipe(
    Collection.reduce({ key: "customer", reduce: (id, records) => [[id + records[0][0].total, 1]] })
  )
  expectTypeOf(sizes).toEqualTypeOf<Of<number>>()
  const names = customers.pipe(Arrangement.make(["name"]), Collection.reduce({ reduce: ({ name }) => [[name, 1]] }))
  expectTypeOf(names).toEqualTypeOf<Of<string>>()
})
