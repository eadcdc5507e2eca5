/** Links that carry real frames, each direction with a seeded delay. */
import * as Effect from "effect/Effect"
import { Fifo, type Link } from "../engine/runtime/index.ts"
import type { World } from "./world.ts"

/** One direction of a link. */
interface Pipe {
  readonly delay: (deliver: () => void) => void
  readonly arrived: Fifo<Uint8Array>
  wake: () => void
}

const link = (outward: Pipe, inward: Pipe): Link => ({
  send(frame) {
    const copy = frame.slice()
    outward.delay(() => {
      outward.arrived.push(copy)
      outward.wake()
    })
  },
  poll(receive) {
    for (let frame = inward.arrived.shift(); frame !== undefined; frame = inward.arrived.shift()) {
      receive(frame)
      // The frame was only lent, so a decoder that kept a view of it must be found out.
      frame.fill(0xaa)
    }
  },
  sender: Effect.never,
  receiver(wake) {
    inward.wake = wake
    return Effect.never
  }
})

/** Each worker's links to the others. */
export const connect = (world: World, workers: number): Array<Array<Link | undefined>> => {
  const byWorker = <A>(make: (worker: number) => A): Array<A> => Array.from({ length: workers }, (_, i) => make(i))
  const pipes = byWorker(() => byWorker((): Pipe => ({ delay: world.lane(), arrived: new Fifo(), wake: () => {} })))
  return byWorker((own) => byWorker((peer) => own === peer ? undefined : link(pipes[own][peer], pipes[peer][own])))
}
