/** The Nexmark queries. */
import { Schema } from "effect"
import { Aggregate, Join, Keyed, Stream, Window } from "effect-dataflow"
import type { Auction, Bid, Person } from "./events.ts"

export interface Site<E> {
  readonly people: Stream.Stream<Person, E>
  readonly auctions: Stream.Stream<Auction, E>
  readonly bids: Stream.Stream<Bid, E>
}

/** Bids as they are. */
export const q0 = <E>({ bids }: Site<E>) => bids

/** Bids in euros. */
export const q1 = <E>({ bids }: Site<E>) =>
  Stream.map(bids, ({ auction, bidder, extra, price, time }) => ({
    auction,
    bidder,
    price: price * 0.908,
    time,
    extra
  }))

/** The prices bid in a few auctions. */
export const q2 = <E>({ bids }: Site<E>) =>
  bids.pipe(
    Stream.filter(({ auction }) => auction % 123 === 0),
    Stream.map(({ auction, price }) => ({ auction, price }))
  )

/** Who in three states sells in category 10, however long ago they registered. */
export const q3 = <E>({ auctions, people }: Site<E>) =>
  auctions.pipe(
    Stream.filter(({ category }) => category === 10),
    Join.interval(Stream.filter(people, ({ state }) => state === "OR" || state === "ID" || state === "CA"), {
      on: { left: "seller", right: "id" },
      before: Infinity,
      after: Infinity
    }),
    Stream.map(({ left: { id }, right: { city, name, state } }) => ({ name, city, state, auction: id }))
  )

const Sale = Schema.Struct({ category: Schema.Int, end: Schema.Number, price: Schema.Int, seller: Schema.Int })

/** Each auction's highest bid between its start and its expiry. */
const sales = <E>({ auctions, bids }: Site<E>) =>
  auctions.pipe(
    Join.during(bids, {
      on: { left: "id", right: "auction" },
      until: "expires",
      aggregate: { price: Aggregate.max("price") }
    }),
    Stream.map(({ end, left: { category, seller }, price }) => ({ category, end, price, seller }), { schema: Sale })
  )

/** The mean winning price of each category so far, as each auction closes. */
export const q4 = <E>(site: Site<E>) =>
  Keyed.process(sales(site), {
    key: "category",
    time: "end",
    state: Schema.Struct({ count: Schema.Int, total: Schema.Int }),
    initial: () => ({ count: 0, total: 0 }),
    schema: Schema.Struct({ category: Schema.Int, end: Schema.Number, mean: Schema.Number }),
    onRecord: (cell, { category, end, price }) => {
      cell.state = { count: cell.state.count + 1, total: cell.state.total + price }
      cell.emit({ category, end, mean: cell.state.total / cell.state.count })
    }
  })

/** The auctions with the most bids in the last ten seconds, every two seconds. */
export const q5 = <E>({ bids }: Site<E>) => {
  const counts = Window.sliding(bids, "10 seconds", {
    slide: "2 seconds",
    key: "auction",
    aggregate: { bids: Aggregate.count }
  })
  const most = Window.tumbling(counts, "2 seconds", { aggregate: { bids: Aggregate.max("bids") } })
  return Stream.map(Join.window(counts, most, { on: "bids", size: "2 seconds" }), ({ left }) => left)
}

/** The mean winning price of each seller's last ten auctions, as each closes. */
export const q6 = <E>(site: Site<E>) =>
  Keyed.process(sales(site), {
    key: "seller",
    time: "end",
    state: Schema.mutable(Schema.Array(Schema.Int)),
    initial: () => [],
    schema: Schema.Struct({ seller: Schema.Int, end: Schema.Number, mean: Schema.Number }),
    onRecord: (cell, { end, price, seller }) => {
      const prices = cell.state
      if (prices.push(price) > 10) prices.shift()
      cell.emit({ seller, end, mean: prices.reduce((sum, price) => sum + price) / prices.length })
    }
  })

/** The highest bids of each ten seconds. */
export const q7 = <E>({ bids }: Site<E>) => {
  const highest = Window.tumbling(bids, "10 seconds", { aggregate: { price: Aggregate.max("price") } })
  return Stream.map(Join.window(bids, highest, { on: "price", size: "10 seconds" }), ({ left }) => left)
}

/** People who registered and opened an auction in the same ten seconds. */
export const q8 = <E>({ auctions, people }: Site<E>) => {
  const sellers = Window.tumbling(auctions, "10 seconds", { key: "seller", aggregate: {} })
  return people.pipe(
    Join.window(sellers, { on: { left: "id", right: "seller" }, size: "10 seconds" }),
    Stream.map(({ left: { id, name }, start }) => ({ id, name, start }))
  )
}

/** How many bids each bidder makes before pausing for ten seconds. */
export const q11 = <E>({ bids }: Site<E>) =>
  Window.session(bids, "10 seconds", { key: "bidder", aggregate: { bids: Aggregate.count } })

export const queries = { q0, q1, q2, q3, q4, q5, q6, q7, q8, q11 }

export type Query = keyof typeof queries

export const names = Object.keys(queries) as Array<Query>
