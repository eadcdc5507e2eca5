/** Links between the threads of a process: a ring each way, and a backlog for what does not fit yet. */
import * as Effect from "effect/Effect"
import type { PeerError } from "../../../DataflowError.ts"
import type { Link } from "../../engine/runtime/index.ts"
import { allocateRing, RingReader, RingWriter } from "./ring.ts"

/** One end of a link, in a form that can be posted to a thread. */
export interface Endpoint {
  readonly incoming: SharedArrayBuffer
  readonly outgoing: SharedArrayBuffer
}

/** A worker's end of its link to each worker, with `undefined` at its own index. */
export type Endpoints = ReadonlyArray<Endpoint | undefined>

export const allocateLink = (ringBytes: number): readonly [Endpoint, Endpoint] => {
  const there = allocateRing(ringBytes)
  const back = allocateRing(ringBytes)
  return [{ outgoing: there, incoming: back }, { outgoing: back, incoming: there }]
}

interface Queued {
  readonly frame: Uint8Array
  written: number
  next: Queued | undefined
}

export class RingLink implements Link {
  declare readonly sender: Effect.Effect<never>
  declare private readonly reader: RingReader
  declare private readonly writer: RingWriter
  declare private readonly lost: Effect.Effect<never, PeerError>
  private first: Queued | undefined = undefined
  private last: Queued | undefined = undefined
  private asleep: boolean = true

  /** Shared memory cannot tell that a thread has died, so `lost` does. */
  constructor(endpoint: Endpoint, lost: Effect.Effect<never, PeerError>) {
    this.reader = new RingReader(endpoint.incoming)
    this.writer = new RingWriter(endpoint.outgoing)
    this.lost = lost
    this.sender = this.writer.room.listen(() => void this.flush())
  }

  send(frame: Uint8Array): void {
    const written = this.first === undefined || this.flush() ? this.writer.write(frame, 0) : 0
    if (written < 0) return
    const queued: Queued = { frame: new Uint8Array(frame), written, next: undefined }
    if (this.last === undefined) this.first = queued
    else this.last.next = queued
    this.last = queued
    this.flush()
  }

  poll(receive: (frame: Uint8Array) => void): void {
    // A busy worker polls far more often than it lets the sender fiber run.
    if (this.first !== undefined) this.flush()
    this.reader.read(receive)
  }

  receiver(wake: () => void): Effect.Effect<never, PeerError> {
    const heard = (): void => {
      if (this.asleep) this.reader.data.arm()
      if (!this.reader.isEmpty) wake()
    }
    return Effect.raceFirst(this.reader.data.listen(heard), Effect.tapError(this.lost, () => Effect.sync(heard)))
  }

  sleeping(asleep: boolean): void {
    this.asleep = asleep
    if (asleep) this.reader.data.arm()
    else this.reader.data.disarm()
  }

  /** Waits until all that was sent is in the ring, where it outlives this thread. */
  get flushed(): Effect.Effect<void> {
    return this.writer.room.until(() => this.flush())
  }

  /** Writes out the backlog. If some is left, the reader will ring when it has made room. */
  private flush(): boolean {
    if (this.writeBacklog()) return true
    this.writer.room.arm()
    return this.writeBacklog()
  }

  private writeBacklog(): boolean {
    while (this.first !== undefined) {
      this.first.written = this.writer.write(this.first.frame, this.first.written)
      if (this.first.written >= 0) return false
      this.first = this.first.next
    }
    this.last = undefined
    return true
  }
}

export const openLinks = (endpoints: Endpoints, lost: Effect.Effect<never, PeerError>): Array<RingLink | undefined> =>
  endpoints.map((endpoint) => endpoint && new RingLink(endpoint, lost))
