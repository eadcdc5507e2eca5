/** A store that does not answer stops commits and writes, while frontiers move on or inputs seem quiet. */
import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Lease, Store } from "../../state/index.ts"

interface Request {
  readonly what: string
  readonly since: number
}

export class StoreRequests {
  private readonly clock: Clock.Clock
  private readonly unanswered: Set<Request> = new Set()

  constructor(clock: Clock.Clock) {
    this.clock = clock
  }

  get oldest(): Request | undefined {
    return this.unanswered.values().next().value
  }

  /** A lease may be of a class, so it is not spread. */
  watching(store: Store): Store {
    const watched = (lease: Lease, { log } = lease): Lease => ({
      epoch: lease.epoch,
      list: this.timed("listing the checkpoints", lease.list),
      read: (id) => this.timed("reading a checkpoint", lease.read(id)),
      write: (id, bytes) => this.timed("writing a checkpoint", lease.write(id, bytes)),
      remove: (id) => this.timed("removing a checkpoint", lease.remove(id)),
      log: log && {
        list: this.timed("listing the log", log.list),
        read: (part) => this.timed("reading the log", log.read(part)),
        append: (part, offset, bytes) => this.timed("writing to the log", log.append(part, offset, bytes)),
        remove: (part) => this.timed("trimming the log", log.remove(part))
      }
    })
    return { location: store.location, acquire: Effect.map(store.acquire, (lease) => watched(lease)) }
  }

  private timed<A, E>(what: string, effect: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return Effect.suspend(() => {
      const request = { what, since: this.clock.currentTimeMillisUnsafe() }
      this.unanswered.add(request)
      return Effect.ensuring(effect, Effect.sync(() => this.unanswered.delete(request)))
    })
  }
}
