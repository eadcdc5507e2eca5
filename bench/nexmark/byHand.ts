/**
 * The queries on Effect's Stream, with Maps. They do what the dataflows do: allow for disorder, leave out late events,
 * give each result once the watermark settles it, and then free its state. Each works on whole batches.
 */
import { Stream } from "effect"
import { type Auction, type Bid, disorder, type Person } from "../../examples/nexmark/events.ts"
import type { Query } from "../../examples/nexmark/queries.ts"
import type { Row } from "./digests.ts"

/** The events of one stretch of arrival. They come sorted by kind, as ours do, so no query reads a kind it has no use for. */
export interface Batch {
  readonly people: ReadonlyArray<Person>
  readonly auctions: ReadonlyArray<Auction>
  readonly bids: ReadonlyArray<Bid>
}

type Batches = Stream.Stream<Batch>

class Watermark {
  time = -Infinity

  admits(time: number): boolean {
    if (time - disorder > this.time) this.time = time - disorder
    return time >= this.time
  }
}

/** `add` gives the results that a batch settles, and `end` gives the rest. */
const stateful =
  <A>(make: () => { add(batch: Batch): ReadonlyArray<A>; end(): ReadonlyArray<A> }) => (batches: Batches) =>
    Stream.mapAccum(batches, make, (state, batch) => [state, state.add(batch)], { onHalt: (state) => state.end() })

const entry = <K, V>(map: Map<K, V>, key: K, make: () => V): V => {
  let value = map.get(key)
  if (value === undefined) map.set(key, value = make())
  return value
}

const startOf = (time: number, size: number): number => Math.floor(time / size) * size

const q0 = stateful<Bid>(() => {
  const watermark = new Watermark()
  return { add: ({ bids }) => bids.filter((bid) => watermark.admits(bid.time)), end: () => [] }
})

const q1 = (batches: Batches) =>
  Stream.map(q0(batches), ({ auction, bidder, extra, price, time }) => ({
    auction,
    bidder,
    price: price * 0.908,
    time,
    extra
  }))

const q2 = stateful<Row<"q2">>(() => {
  const watermark = new Watermark()
  return {
    add: ({ bids }) =>
      bids.filter((bid) => watermark.admits(bid.time) && bid.auction % 123 === 0)
        .map(({ auction, price }) => ({ auction, price })),
    end: () => []
  }
})

const q3 = stateful<Row<"q3">>(() => {
  const [ofPeople, ofAuctions] = [new Watermark(), new Watermark()]
  const sellers = new Map<number, Person>()
  const waiting = new Map<number, Array<number>>()
  const add = ({ auctions, people }: Batch) => {
    const rows: Array<Row<"q3">> = []
    for (const person of people) {
      const { city, id, name, state, time } = person
      if (!ofPeople.admits(time) || !(state === "OR" || state === "ID" || state === "CA")) continue
      sellers.set(id, person)
      for (const auction of waiting.get(id) ?? []) rows.push({ name, city, state, auction })
      waiting.delete(id)
    }
    for (const { category, id, seller, time } of auctions) {
      if (!ofAuctions.admits(time) || category !== 10) continue
      const person = sellers.get(seller)
      if (person === undefined) entry(waiting, seller, () => []).push(id)
      else rows.push({ name: person.name, city: person.city, state: person.state, auction: id })
    }
    return rows
  }
  return { add, end: () => [] }
})

interface Lot {
  readonly auction: Auction
  price: number
}

/** Auctions with their highest bid, in order of closing. A bid waits only if it comes before its auction. */
const sales = stateful<Lot>(() => {
  const [ofAuctions, ofBids] = [new Watermark(), new Watermark()]
  const open = new Map<number, Lot>()
  const early = new Map<number, Array<Bid>>()
  const offer = (lot: Lot, { price, time }: Bid) => {
    if (price > lot.price && time >= lot.auction.time && time < lot.auction.expires) lot.price = price
  }
  const close = (watermark: number) => {
    const sold: Array<Lot> = []
    for (const lot of open.values()) {
      if (lot.auction.expires >= watermark) continue
      open.delete(lot.auction.id)
      if (lot.price > 0) sold.push(lot)
    }
    for (const [id, bids] of early) if (bids.every((bid) => bid.time < watermark)) early.delete(id)
    return sold.sort((a, b) =>
      a.auction.expires - b.auction.expires || a.auction.category - b.auction.category || a.price - b.price
    )
  }
  const add = ({ auctions, bids }: Batch) => {
    for (const auction of auctions) {
      if (!ofAuctions.admits(auction.time)) continue
      const lot = { auction, price: 0 }
      open.set(auction.id, lot)
      for (const bid of early.get(auction.id) ?? []) offer(lot, bid)
      early.delete(auction.id)
    }
    for (const bid of bids) {
      if (!ofBids.admits(bid.time)) continue
      const lot = open.get(bid.auction)
      if (lot === undefined) entry(early, bid.auction, () => []).push(bid)
      else offer(lot, bid)
    }
    return close(Math.min(ofAuctions.time, ofBids.time))
  }
  return { add, end: () => close(Infinity) }
})

const q4 = (batches: Batches) =>
  Stream.mapAccumArray(sales(batches), () => new Map<number, { count: number; total: number }>(), (totals, sold) => [
    totals,
    sold.map(({ auction: { category, expires }, price }) => {
      const sofar = entry(totals, category, () => ({ count: 0, total: 0 }))
      return { category, end: expires, mean: (sofar.total += price) / ++sofar.count }
    })
  ])

const q5 = stateful<Row<"q5">>(() => {
  const watermark = new Watermark()
  // Counts for each two seconds. A window is the sum of five.
  const panes = new Map<number, Map<number, number>>()
  let start = -Infinity
  const close = (time: number) => {
    const rows: Array<Row<"q5">> = []
    while (panes.size > 0 && (start = Math.max(start, Math.min(...panes.keys()) - 8000)) + 10_000 <= time) {
      const counts = new Map<number, number>()
      for (let pane = start; pane < start + 10_000; pane += 2000) {
        for (const [auction, bids] of panes.get(pane) ?? []) counts.set(auction, (counts.get(auction) ?? 0) + bids)
      }
      let most = 0
      for (const bids of counts.values()) most = Math.max(most, bids)
      for (const [auction, bids] of counts) if (bids === most) rows.push({ start, end: start + 10_000, auction, bids })
      panes.delete(start)
      start += 2000
    }
    // Until a window has closed, an earlier one may still get its first bid.
    start = Math.min(start, startOf(time, 2000) - 8000)
    return rows
  }
  const add = ({ bids }: Batch) => {
    for (const { auction, time } of bids) {
      if (!watermark.admits(time)) continue
      const counts = entry(panes, startOf(time, 2000), () => new Map())
      counts.set(auction, (counts.get(auction) ?? 0) + 1)
    }
    return close(watermark.time)
  }
  return { add, end: () => close(Infinity) }
})

const q6 = (batches: Batches) =>
  Stream.mapAccumArray(sales(batches), () => new Map<number, Array<number>>(), (latest, sold) => [
    latest,
    sold.map(({ auction: { expires, seller }, price }) => {
      const prices = entry(latest, seller, () => [])
      if (prices.push(price) > 10) prices.shift()
      return { seller, end: expires, mean: prices.reduce((sum, price) => sum + price) / prices.length }
    })
  ])

/** Takes out the ten-second windows that have ended. */
const ended = <W>(windows: Map<number, W>, watermark: number): Array<[number, W]> =>
  [...windows].filter(([start]) => start + 10_000 <= watermark && windows.delete(start))

const q7 = stateful<Bid>(() => {
  const watermark = new Watermark()
  const highest = new Map<number, Array<Bid>>()
  const close = (time: number) => ended(highest, time).flatMap(([, bids]) => bids)
  const add = ({ bids }: Batch) => {
    for (const bid of bids) {
      if (!watermark.admits(bid.time)) continue
      const start = startOf(bid.time, 10_000)
      const best = highest.get(start)
      if (best === undefined || bid.price > best[0].price) highest.set(start, [bid])
      else if (bid.price === best[0].price) best.push(bid)
    }
    return close(watermark.time)
  }
  return { add, end: () => close(Infinity) }
})

const q8 = stateful<Row<"q8">>(() => {
  const [ofPeople, ofAuctions] = [new Watermark(), new Watermark()]
  const windows = new Map<number, { people: Array<Person>; sellers: Set<number> }>()
  const windowOf = (time: number) =>
    entry(windows, startOf(time, 10_000), () => ({ people: [], sellers: new Set<number>() }))
  const close = (time: number) =>
    ended(windows, time).flatMap(([start, { people, sellers }]) =>
      people.filter(({ id }) => sellers.has(id)).map(({ id, name }) => ({ id, name, start }))
    )
  const add = ({ auctions, people }: Batch) => {
    for (const person of people) if (ofPeople.admits(person.time)) windowOf(person.time).people.push(person)
    for (const { seller, time } of auctions) if (ofAuctions.admits(time)) windowOf(time).sellers.add(seller)
    return close(Math.min(ofPeople.time, ofAuctions.time))
  }
  return { add, end: () => close(Infinity) }
})

interface Session {
  start: number
  end: number
  readonly bidder: number
  bids: number
}

const q11 = stateful<Session>(() => {
  const watermark = new Watermark()
  const open = new Map<number, Array<Session>>()
  const extend = (sessions: Array<Session>, bidder: number, time: number) => {
    let found: Session | undefined
    for (let at = sessions.length - 1; at >= 0; at--) {
      const session = sessions[at]
      if (time >= session.end || time + 10_000 <= session.start) continue
      if (found !== undefined) sessions.splice(sessions.indexOf(found), 1)
      session.start = Math.min(session.start, found?.start ?? time)
      session.end = Math.max(session.end, found?.end ?? time + 10_000)
      session.bids += found?.bids ?? 1
      found = session
    }
    if (found === undefined) sessions.push({ start: time, end: time + 10_000, bidder, bids: 1 })
  }
  const close = (time: number) => {
    const rows: Array<Session> = []
    open.forEach((sessions, bidder) => {
      for (let at = sessions.length - 1; at >= 0; at--) {
        if (sessions[at].end <= time) rows.push(...sessions.splice(at, 1))
      }
      if (sessions.length === 0) open.delete(bidder)
    })
    return rows
  }
  const add = ({ bids }: Batch) => {
    for (const { bidder, time } of bids) if (watermark.admits(time)) extend(entry(open, bidder, () => []), bidder, time)
    return close(watermark.time)
  }
  return { add, end: () => close(Infinity) }
})

export const byHand: { readonly [Q in Query]: (batches: Batches) => Stream.Stream<Row<Q>> } = {
  q0,
  q1,
  q2,
  q3,
  q4,
  q5,
  q6,
  q7,
  q8,
  q11
}
