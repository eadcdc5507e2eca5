/**
 * An auction site's events, from a seed. Of every 50, one is a person, three are auctions and the rest are bids. There
 * are 10,000 in each second of event time, and one in ten arrives up to four seconds after its turn.
 */
import { Schema } from "effect"

export const Person = Schema.Struct({
  id: Schema.Int,
  name: Schema.String,
  email: Schema.String,
  city: Schema.String,
  state: Schema.String,
  time: Schema.Number,
  extra: Schema.String
})
export type Person = typeof Person.Type

export const Auction = Schema.Struct({
  id: Schema.Int,
  item: Schema.String,
  seller: Schema.Int,
  category: Schema.Int,
  reserve: Schema.Int,
  time: Schema.Number,
  expires: Schema.Number,
  extra: Schema.String
})
export type Auction = typeof Auction.Type

export const Bid = Schema.Struct({
  auction: Schema.Int,
  bidder: Schema.Int,
  price: Schema.Int,
  time: Schema.Number,
  extra: Schema.String
})
export type Bid = typeof Bid.Type

export const firstTime = Date.UTC(2025, 0, 1)

/** In milliseconds. */
export const disorder = 4000

export interface Settings {
  /** How many there are of all three kinds. */
  readonly events: number
  readonly seed: number
  /** Events in each second. 10,000 by default. */
  readonly rate?: number
}

/** A whole number below a bound. */
type Random = (bound: number) => number

const xorshift = (seed: number): Random => {
  let state = Math.imul(seed, 0x9e3779b1) ^ 2463534242 || 1
  return (bound) => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return Math.floor((state >>> 0) / 2 ** 32 * bound)
  }
}

const pick = <A>(random: Random, items: ReadonlyArray<A>): A => items[random(items.length)]

/** A thousand strings of letters. Those in `extra` bring the events to about 200, 500 and 100 bytes. */
const texts = (length: number): Array<string> => {
  const random = xorshift(length)
  return Array.from({ length: 1000 }, () => String.fromCharCode(...Array.from({ length }, () => 97 + random(26))))
}

const places = [
  ["Phoenix", "AZ"],
  ["Fresno", "CA"],
  ["Boise", "ID"],
  ["Bend", "OR"],
  ["Tacoma", "WA"],
  ["Casper", "WY"]
]

/** From one dollar to a million, in cents, with every number of digits as likely as another. */
const price = (random: Random): number => Math.round(10 ** (2 + random(6e6) / 1e6))

/** One of the last `active` ids. For `hot` in four, it is the latest multiple of 100. */
const recent = (random: Random, latest: number, active: number, hot: number): number =>
  random(4) < hot ? latest - latest % 100 : latest - random(Math.min(active, latest + 1))

/** The events whose place among each 50 is from `first` up to `last`, in the order in which they arrive. */
const arrivals = function*<A>(
  { events, rate = 10_000, seed }: Settings,
  [first, last]: readonly [number, number],
  make: (random: Random, round: number, place: number, time: number) => A
): Generator<A> {
  const random = xorshift(50 * seed + first)
  const delayed = new Map<number, Array<A>>()
  let now = 0
  for (let index = 0; index < events; index++) {
    const place = index % 50
    if (place < first || place > last) continue
    for (const time = Math.floor(index * 1000 / rate); now < time; delayed.delete(now++)) yield* delayed.get(now) ?? []
    const event = make(random, Math.floor(index / 50), place, firstTime + now)
    if (random(10) > 0) yield event
    else {
      const due = now + random(disorder + 1)
      if (delayed.get(due)?.push(event) === undefined) delayed.set(due, [event])
    }
  }
  for (const held of delayed.values()) yield* held
}

export const people = (settings: Settings): Generator<Person> => {
  const [names, extras] = [texts(12), texts(140)]
  return arrivals(settings, [0, 0], (random, id, _, time) => {
    const [name, [city, state]] = [pick(random, names), pick(random, places)]
    return { id, name, email: `${name}@example.com`, city, state, time, extra: pick(random, extras) }
  })
}

export const auctions = (settings: Settings): Generator<Auction> => {
  const [items, extras] = [texts(20), texts(430)]
  // Twice the time in which 100 auctions open, so that about 100 are open at once.
  const longest = Math.ceil(2 * 100 * (50 / 3) * 1000 / (settings.rate ?? 10_000))
  return arrivals(settings, [1, 3], (random, round, place, time) => ({
    id: 3 * round + place - 1,
    item: pick(random, items),
    seller: recent(random, round, 1000, 3),
    category: 10 + random(5),
    reserve: price(random),
    time,
    expires: time + 1 + random(longest),
    extra: pick(random, extras)
  }))
}

export const bids = (settings: Settings): Generator<Bid> => {
  const extras = texts(68)
  return arrivals(settings, [4, 49], (random, round, _, time) => ({
    auction: recent(random, 3 * round + 2, 100, 2),
    bidder: recent(random, round, 1000, 3),
    price: price(random),
    time,
    extra: pick(random, extras)
  }))
}
