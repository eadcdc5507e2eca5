import { Effect } from "effect"
import { Stream } from "effect-dataflow"
import { expect, it } from "vitest"
import * as Events from "../../../examples/nexmark/events.ts"
import { nexmark } from "../../../examples/nexmark/main.ts"
import { names, type Query } from "../../../examples/nexmark/queries.ts"
import { multiset } from "../../simulation/scenario.ts"
import { deployment } from "../../support/deployments.ts"

const settings = { events: 3000, seed: 2, rate: 50 }
const [people, auctions, bids] = [
  [...Events.people(settings)],
  [...Events.auctions(settings)],
  [...Events.bids(settings)]
]

const startOf = (time: number) => time - time % 10_000
const highest = (prices: Array<{ readonly price: number }>) => Math.max(...prices.map(({ price }) => price))
const mean = (sold: Array<{ readonly price: number }>) => sold.reduce((sum, { price }) => sum + price, 0) / sold.length

const sales = auctions.map(({ category, expires: end, id, seller, time }) => {
  const price = highest(bids.filter((bid) => bid.auction === id && bid.time >= time && bid.time < end))
  return { category, end, price, seller }
}).filter(({ price }) => price > 0).sort((a, b) => a.end - b.end || a.category - b.category || a.price - b.price)

const naive: Record<Query, () => ReadonlyArray<unknown>> = {
  q0: () => bids,
  q1: () => bids.map((bid) => ({ ...bid, price: bid.price * 0.908 })),
  q2: () => bids.filter(({ auction }) => auction % 123 === 0).map(({ auction, price }) => ({ auction, price })),
  q3: () =>
    auctions.filter(({ category }) => category === 10).flatMap((auction) =>
      people.filter(({ id, state }) => id === auction.seller && ["OR", "ID", "CA"].includes(state))
        .map(({ city, name, state }) => ({ name, city, state, auction: auction.id }))
    ),
  q4: () =>
    sales.map(({ category, end }, i) => ({
      category,
      end,
      mean: mean(sales.slice(0, i + 1).filter((sale) => sale.category === category))
    })),
  q5: () =>
    Array.from({ length: 40 }, (_, i) => Events.firstTime + 2000 * (i - 5)).flatMap((start) => {
      const inside = bids.filter(({ time }) => time >= start && time < start + 10_000)
      const counts = auctions.map(({ id }) => ({
        auction: id,
        bids: inside.filter((bid) => bid.auction === id).length
      }))
      const most = Math.max(1, ...counts.map(({ bids }) => bids))
      return counts.filter(({ bids }) => bids === most).map((count) => ({ start, end: start + 10_000, ...count }))
    }),
  q6: () =>
    sales.map(({ end, seller }, i) => ({
      seller,
      end,
      mean: mean(sales.slice(0, i + 1).filter((sale) => sale.seller === seller).slice(-10))
    })),
  q7: () =>
    bids.filter((bid) => !bids.some(({ price, time }) => price > bid.price && startOf(time) === startOf(bid.time))),
  q8: () =>
    people.filter((person) =>
      auctions.some(({ seller, time }) => seller === person.id && startOf(time) === startOf(person.time))
    )
      .map(({ id, name, time }) => ({ id, name, start: startOf(time) })),
  q11: () => {
    const sessions: Array<{ start: number; end: number; bidder: number; bids: number }> = []
    for (const { bidder, time } of bids.toSorted((a, b) => a.time - b.time)) {
      const open = sessions.find((session) => session.bidder === bidder && time < session.end)
      if (open === undefined) sessions.push({ start: time, end: time + 10_000, bidder, bids: 1 })
      else Object.assign(open, { end: time + 10_000, bids: open.bids + 1 })
    }
    return sessions
  }
}

it("generates people, auctions and bids as 1:3:46, out of order by up to four seconds", () => {
  expect([people.length, auctions.length, bids.length]).toEqual([60, 180, 2760])
  let latest = 0
  const lag = Math.max(...bids.map(({ time }) => (latest = Math.max(latest, time)) - time))
  expect(lag).toBeGreaterThan(3500)
  expect(lag).toBeLessThanOrEqual(Events.disorder)
})

it.each(names)("answers %s", async (query) => {
  const expected = multiset(naive[query]())
  expect(expected).not.toEqual([])
  for (const layer of [deployment("columnar", 1), deployment("array", 2, 64)]) {
    expect(multiset(await Effect.runPromise(Effect.provide(Stream.runCollect(nexmark({ query, ...settings })), layer))))
      .toEqual(expected)
  }
})
