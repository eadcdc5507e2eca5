import { antichain } from "../../../Frontier.ts"
import type { Capability, Context, Output, Permit } from "../../engine/graph/index.ts"
import { formatTime } from "../../engine/progress/index.ts"

/** Capabilities for one output, kept to the fewest that allow the same. */
export interface CapabilitySet<T> {
  /** The earliest times that it allows. */
  readonly times: ReadonlyArray<T>
  /** Allows the permit's time, or a later one, too. */
  insert(permit: Permit<T>, time?: T): void
  /** A capability at or before the time, for `Output.session`. It stays the set's own. Throws if there is none. */
  covering(time: T): Capability<T>
  /** Allows only these times and later ones, all of which it must allow now. With none, it drops everything. */
  downgrade(times: Iterable<T>): void
}

/** A set that takes over the capabilities given. */
export const capabilitySet = <T>(
  { timestamp }: Context<T>,
  output: Pick<Output<unknown, T, unknown>, "retain">,
  ...initial: ReadonlyArray<Capability<T>>
): CapabilitySet<T> => {
  let held: ReadonlyArray<Capability<T>> = initial
  const find = (time: T): Capability<T> | undefined => held.find((own) => timestamp.lessEqual(own.time, time))
  const covering = (time: T): Capability<T> => {
    const capability = find(time)
    if (capability !== undefined) return capability
    const times = held.map((own) => formatTime(own.time)).join(" or ")
    throw new Error(
      held.length === 0
        ? `it holds no capability for time ${formatTime(time)}, or for any other`
        : `time ${formatTime(time)} is not at or after ${times}, the earliest that it may use`
    )
  }
  return {
    get times() {
      return held.map((own) => own.time)
    },
    covering,
    insert(permit, time = permit.time) {
      if (find(time) !== undefined) return
      const added = output.retain(permit, time)
      const later = held.filter((own) => timestamp.lessEqual(time, own.time))
      held = [...held.filter((own) => !later.includes(own)), added]
      for (const own of later) own.drop()
    },
    downgrade(times) {
      const wanted = [...times]
      if (wanted.length === 1 && held.length === 1) return covering(wanted[0]).downgrade(wanted[0])
      wanted.forEach(covering)
      const next = antichain(timestamp, wanted).map((time) => covering(time).delayed(time))
      for (const own of held) own.drop()
      held = next
    }
  }
}
