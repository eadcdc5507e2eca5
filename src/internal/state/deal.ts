/** Shares a saved state out between the workers of a resumed run. Entries are moved as the bytes that they were saved as. */
import * as Key from "../../Key.ts"
import * as Wire from "../../Wire.ts"
import type { State } from "../engine/graph/handles.ts"
import type { Part } from "../engine/runtime/states.ts"
import { codecOf } from "../value/codec.ts"
import { workerOf } from "../value/hash.ts"
import { hasherOf } from "../value/hasher.ts"
import { shapeOf } from "../value/shape.ts"

class Hand {
  private readonly writer: Wire.Writer = new Wire.Writer()
  private count: number = 0

  add(entry: Uint8Array): void {
    this.writer.bytes(entry)
    this.count++
  }

  get part(): Part {
    return { count: this.count, bytes: this.writer.written() }
  }
}

const forEachEntry = (
  { schema }: State<unknown>,
  { bytes, count }: Part,
  f: (encoded: Uint8Array, entry: unknown) => void
): void => {
  const [codec, reader] = [codecOf(schema), new Wire.Reader(bytes)]
  for (let i = 0; i < count; i++) {
    const start = bytes.length - reader.remaining
    const entry = codec.read(reader)
    f(bytes.subarray(start, bytes.length - reader.remaining), entry)
  }
}

const asText = (bytes: Uint8Array): string => {
  let text = ""
  for (let i = 0; i < bytes.length; i += 4096) text += String.fromCharCode(...bytes.subarray(i, i + 4096))
  return text
}

/** Each entry as many times as the worker with the most copies had it, so that replicas count once. */
const union = (state: State<unknown>, parts: ReadonlyArray<Part>): Part => {
  const hand = new Hand()
  const most = new Map<string, number>()
  for (const part of parts) {
    const own = new Map<string, number>()
    forEachEntry(state, part, (encoded) => {
      const text = asText(encoded)
      const copies = (own.get(text) ?? 0) + 1
      own.set(text, copies)
      if (copies <= (most.get(text) ?? 0)) return
      most.set(text, copies)
      hand.add(encoded)
    })
  }
  return hand.part
}

const byKey = (state: State<unknown>, key: Key.Key<unknown>, peers: number): (entry: unknown) => number => {
  const { get, schema } = Key.resolve(key, state.schema)
  const hash = hasherOf(shapeOf(schema))
  return (entry) => workerOf(hash(get(entry)), peers)
}

/** A part for each worker. Throws what decoding or the key does. */
export const deal = (state: State<unknown>, parts: ReadonlyArray<Part>, peers: number): ReadonlyArray<Part> => {
  const { placement } = state
  if (placement === "everywhere") return Array<Part>(peers).fill(union(state, parts))
  if (placement === "anywhere" && parts.length === peers) return parts
  let dealt = 0
  const choose = placement === "anywhere" ? (): number => dealt++ % peers : byKey(state, placement.key, peers)
  const hands = Array.from({ length: peers }, () => new Hand())
  for (const part of parts) forEachEntry(state, part, (encoded, entry) => hands[choose(entry)].add(encoded))
  return hands.map(({ part }) => part)
}
