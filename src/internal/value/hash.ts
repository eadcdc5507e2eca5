/**
 * The hash of a value: a signed 32-bit integer, the same on every thread, process and container. It depends on the
 * value alone, so a Schema only makes it faster. Checkpoints place keys by it, so it must never change.
 *
 * A struct hashes to `finishStruct` of the 32-bit sum of `hashField(hashString(name), hash)` over the fields that are
 * present. An array hashes to `finishList` of its items' hashes, folded by `hashItem` from 0.
 */
import { type Choice, type Fields, Kind, kindOf, within } from "./plain.ts"

export type Hasher = (value: unknown) => number

/** Keyed state is split into this many groups, which are dealt out whole to workers. */
export const keyGroups = 1024

/** A key's group is the top ten bits of its hash, which leaves the low ones for hash tables. */
export const keyGroupOf = (hash: number): number => hash >>> 22

/** Each worker owns a range of groups. */
export const workerOfGroup = (group: number, peers: number): number => Math.imul(group, peers) >>> 10

export const workerOf = (hash: number, peers: number): number => workerOfGroup(keyGroupOf(hash), peers)

/** A bijection of 32-bit integers in which every input bit reaches every output bit (MurmurHash3's finalizer). */
export const mix = (input: number): number => {
  let bits = Math.imul(input ^ input >>> 16, 0x85ebca6b)
  bits = Math.imul(bits ^ bits >>> 13, 0xc2b2ae35)
  return bits ^ bits >>> 16
}

export const absorb = (state: number, word: number): number => {
  const bits = Math.imul(state ^ word, 0x9e3779b1)
  return bits ^ bits >>> 15
}

/** Keeps apart values of different kinds that are made of the same bits. */
export const salted = (kind: Kind, bits: number): number => mix(bits + Math.imul(kind + 1, 0x632be5ab) | 0)

const hashUndefined: number = salted(Kind.Undefined, 0)
const hashNull: number = salted(Kind.Null, 0)

const hashBoolean = (value: boolean): number => salted(Kind.Boolean, value ? 1 : 0)

/** `hashNumber` of a signed 32-bit integer. No two of them collide. */
export const hashInt32 = (value: number): number => mix(value ^ 0x3c6ef372)

const float = new DataView(new ArrayBuffer(8))

export const hashNumber = (value: number): number => {
  if ((value | 0) === value) return hashInt32(value | 0)
  if (value !== value) return salted(Kind.Number, 0)
  float.setFloat64(0, value, true)
  return salted(Kind.Number, mix(float.getInt32(4, true)) ^ float.getInt32(0, true))
}

export const stringSeed = (length: number): number => Math.imul(length + 1, 0x27d4eb2f)

export const hashString = (value: string): number => {
  const length = value.length
  let state = stringSeed(length)
  let i = 1
  for (; i < length; i += 2) state = absorb(state, value.charCodeAt(i - 1) | value.charCodeAt(i) << 16)
  return mix(i === length ? absorb(state, value.charCodeAt(i - 1)) : state)
}

/**
 * Writes three integers at `at`: `hashString(value)`, then, for up to eight ASCII characters, two that no other string
 * has, the first never zero. For any other string that one is zero.
 */
export const spell = (value: string, out: Int32Array, at: number): void => {
  const length = value.length
  if (length > 8) {
    out[at] = hashString(value)
    out[at + 1] = 0
    return
  }
  let state = stringSeed(length)
  let bits = 0
  let head = length + 1 << 28
  let tail = 0
  for (let i = 0; i < length; i += 2) {
    const word = value.charCodeAt(i) | (i + 1 < length ? value.charCodeAt(i + 1) << 16 : 0)
    const pair = word & 0x7f | word >>> 9
    state = absorb(state, word)
    bits |= word
    if (i < 4) head |= pair << 7 * i
    else tail |= pair << 7 * (i - 4)
  }
  out[at] = mix(state)
  out[at + 1] = (bits & 0xff80ff80) === 0 ? head : 0
  out[at + 2] = tail
}

/** The string that `spell` packed into these two integers. */
export const unspell = (head: number, tail: number): string =>
  String.fromCharCode(
    head & 127,
    head >> 7 & 127,
    head >> 14 & 127,
    head >> 21 & 127,
    tail & 127,
    tail >> 7 & 127,
    tail >> 14 & 127,
    tail >> 21 & 127
  ).slice(0, (head >>> 28) - 1)

export const hashBigInt = (value: bigint): number => {
  const near = Number(value)
  return salted(Kind.BigInt, Number.isSafeInteger(near) ? hashNumber(near) : hashString(value.toString(16)))
}

/** The hash of the `Date` at these epoch milliseconds. */
export const hashDate = (millis: number): number => salted(Kind.Date, hashNumber(millis))

export const hashField = (nameHash: number, valueHash: number): number => mix(valueHash + nameHash | 0)

export const finishStruct = (sum: number): number => salted(Kind.Object, sum)

const hashItem = (state: number, itemHash: number): number => absorb(state + 0x165667b1 | 0, itemHash)

const finishList = (state: number): number => salted(Kind.Array, state)

/** Throws `ValueError`, with the path, for anything but plain data. */
export const hashData = (value: unknown): number =>
  typeof value === "string" ? hashString(value) : typeof value === "number" ? hashNumber(value) : hashAt(value, 0)

const hashAt = (value: unknown, depth: number): number => {
  const kind = kindOf(value, depth)
  switch (kind) {
    case Kind.Undefined:
      return hashUndefined
    case Kind.Null:
      return hashNull
    case Kind.Boolean:
      return hashBoolean(value as boolean)
    case Kind.Number:
      return hashNumber(value as number)
    case Kind.BigInt:
      return hashBigInt(value as bigint)
    case Kind.String:
      return hashString(value as string)
    case Kind.Date:
      return hashDate((value as Date).getTime())
    case Kind.Bytes:
      return salted(kind, (value as Uint8Array).reduce(hashItem, 0))
    case Kind.Array:
      return hashItems(value as Array<unknown>, hashAt, depth + 1)
    case Kind.Object:
      return hashFields(value as Fields, depth + 1)
    case Kind.Map:
    case Kind.Set: {
      // A map's entry is an array, but not a level of nesting.
      const inner = kind === Kind.Map ? depth : depth + 1
      let sum = 0
      for (const item of value as Iterable<unknown>) sum = sum + hashAt(item, inner) | 0
      return salted(kind, sum)
    }
    case Kind.Choice:
      return hashAt((value as Choice).data, depth + 1)
  }
}

export const hashItems = (
  items: ReadonlyArray<unknown>,
  hash: (item: unknown, depth: number, index: number) => number,
  depth: number
): number => {
  let state = 0
  let i = 0
  try {
    for (; i < items.length; i++) state = hashItem(state, hash(items[i], depth, i))
  } catch (error) {
    throw within(error, i)
  }
  return finishList(state)
}

const hashFields = (fields: Fields, depth: number): number => {
  let sum = 0
  for (const name of Object.keys(fields)) {
    try {
      sum = sum + hashField(hashString(name), hashAt(fields[name], depth)) | 0
    } catch (error) {
      throw within(error, name)
    }
  }
  return finishStruct(sum)
}
