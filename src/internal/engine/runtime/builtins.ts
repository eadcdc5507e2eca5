/** The logic of the two kinds of node that the planner understands, and so can fuse. */
import { compileKernel, type Step } from "../../container/index.ts"
import type { Capability, Logic, Permit } from "../graph/index.ts"
import type { InputPort } from "./input.ts"
import type { OutputPort } from "./output.ts"
import { requireCapabilities } from "./routes.ts"

export const forward = (inputs: ReadonlyArray<InputPort>, output: OutputPort, ordered: boolean): Logic => {
  let first = 0
  return () => {
    for (let i = 0; i < inputs.length; i++) {
      const input = inputs[(first + i) % inputs.length]
      const [summary] = input.summaries[0]
      for (let message = input.next(); message !== undefined; message = input.next()) {
        const time = summary === undefined ? message.time : summary(message.time)
        if (time !== undefined) output.send(time, message.container)
      }
    }
    // Taking turns keeps an endless input from starving the others.
    if (!ordered) first = (first + 1) % inputs.length
  }
}

/** A batch whose results did not all fit in one activation. */
interface Unfinished {
  readonly container: unknown
  readonly capability: Capability<unknown>
  readonly release: () => void
}

export const fused = (
  input: InputPort,
  output: OutputPort,
  steps: ReadonlyArray<Step>
): { readonly logic: Logic; readonly close: () => void } => {
  if (steps.length === 0 && input.containerType === output.containerType) {
    return { logic: forward([input], output, true), close: () => {} }
  }
  requireCapabilities(input.containerType, ["read"])
  requireCapabilities(output.containerType, ["builder"])
  const kernel = compileKernel(input.containerType, steps, output.containerType)
  const { slot } = input
  let unfinished: Unfinished | undefined

  /** Whether it got to the end of the container. */
  const pump = (container: unknown, permit: Permit<unknown>): boolean => {
    const session = output.session(permit)
    do {
      const done = kernel.run(container, session.builder() as never)
      output.sendFull()
      if (done) return true
    } while (!slot.shouldYield())
    slot.activate()
    return false
  }

  const logic = (): void => {
    if (unfinished !== undefined) {
      if (!pump(unfinished.container, unfinished.capability)) return
      unfinished.capability.drop()
      unfinished.release()
      unfinished = undefined
    }
    for (let message = input.next(); message !== undefined; message = input.next()) {
      if (pump(message.container, message)) continue
      unfinished = { container: message.container, capability: output.retain(message), release: message.keep() }
      return
    }
  }
  return { logic, close: () => kernel.close() }
}
