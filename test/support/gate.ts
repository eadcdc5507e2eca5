/** Keeps a thread stuck for just as long as a test wants. Silence does not show that: a thread that is loading is silent too. */
import { getEnvironmentData, setEnvironmentData } from "node:worker_threads"

const [CLOSED, REACHED, OPEN] = [0, 1, 2]

/** For the threads that start after this call. */
export const closeGate = () => {
  const state = new Int32Array(new SharedArrayBuffer(4))
  setEnvironmentData("gate", state)
  return {
    isReached: () => Atomics.load(state, 0) !== CLOSED,
    open: () => {
      Atomics.store(state, 0, OPEN)
      Atomics.notify(state, 0)
    }
  }
}

export const waitAtGate = () => {
  const state = getEnvironmentData("gate") as Int32Array
  Atomics.compareExchange(state, 0, CLOSED, REACHED)
  Atomics.wait(state, 0, REACHED)
}
