/**
 * Wakes another thread without blocking either. No wake-up is lost, because both sides write before they read, with
 * sequentially consistent atomics: the listener arms the bell and then looks for work, and the ringer publishes work
 * and then looks whether the bell is armed. One of them sees the other.
 */
import * as Effect from "effect/Effect"

const ARMED = 0
const RINGS = 1

export class Bell {
  declare private readonly cells: Int32Array

  constructor(memory: SharedArrayBuffer, byteOffset: number) {
    this.cells = new Int32Array(memory, byteOffset, 2)
  }

  arm(): void {
    Atomics.store(this.cells, ARMED, 1)
  }

  disarm(): void {
    Atomics.store(this.cells, ARMED, 0)
  }

  /** One load unless the bell is armed. Ringing disarms it, so a burst costs one system call. */
  ring(): void {
    if (Atomics.load(this.cells, ARMED) === 0) return
    this.disarm()
    Atomics.add(this.cells, RINGS, 1)
    Atomics.notify(this.cells, RINGS)
  }

  /** Runs `done` now and after each ring, until it holds. Waiting here does not keep Node alive. */
  until(done: () => boolean): Effect.Effect<void> {
    const check: Effect.Effect<void> = Effect.suspend(() => {
      const rings = Atomics.load(this.cells, RINGS)
      return done() ? Effect.void : Effect.flatMap(this.after(rings), () => check)
    })
    return check
  }

  /** Runs `heard` now and after each ring. */
  listen(heard: () => void): Effect.Effect<never> {
    const unending = (): boolean => {
      heard()
      return false
    }
    return Effect.andThen(this.until(unending), Effect.never)
  }

  private after(rings: number): Effect.Effect<void> {
    return Effect.callback((resume) => {
      const wait = Atomics.waitAsync(this.cells, RINGS, rings)
      if (!wait.async) return resume(Effect.void)
      void wait.value.then(() => resume(Effect.void))
      // Being notified is the only way for a waiter to leave the list.
      return Effect.sync(() => void Atomics.notify(this.cells, RINGS))
    })
  }
}
