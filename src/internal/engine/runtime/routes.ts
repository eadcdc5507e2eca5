/** Routes made concrete for one container on one worker. */
import type * as Schema from "effect/Schema"
import type { Key } from "../../../Key.ts"
import { compileRouter, type Minimal, type Partitionable, rehearse } from "../../container/index.ts"
import type { Distributor, Route } from "../graph/index.ts"

/** A part for each worker. A part is either the batch itself, still borrowed, or a new container to release. */
export type Splitter = (container: unknown) => ReadonlyArray<unknown>

interface Site {
  readonly containerType: Minimal<unknown, unknown>
  readonly schema: Schema.Schema<unknown> | undefined
  readonly worker: number
  readonly peers: number
}

/** Throws unless the container has every one of these. */
export const requireCapabilities = (
  type: Minimal<unknown, unknown>,
  capabilities: ReadonlyArray<keyof Minimal<unknown, unknown>>
): void => {
  const missing = capabilities.filter((capability) => type[capability] === undefined)
  if (missing.length > 0) throw new Error(`it needs ${missing.join(" and ")}, which the container "${type.name}" lacks`)
}

/** `partition` retains a batch that it gives back whole, whereas a splitter leaves it borrowed. */
const partitionLent =
  (type: Site["containerType"]): Partitionable<unknown>["partition"] => (container, targets, count) => {
    const parts = type.partition!(container, targets, count)
    if (parts.includes(container)) type.release?.(container)
    return parts
  }

const byKey = (key: Key<never>, { containerType, peers, schema }: Site): Splitter => {
  const route = compileRouter(containerType, schema, key)
  const partition = partitionLent(containerType)
  let targets = new Uint16Array(0)
  return (container) => {
    const count = containerType.count(container)
    if (targets.length < count) targets = new Uint16Array(count)
    route(container, peers, targets)
    return partition(container, targets.subarray(0, count), peers)
  }
}

/** One worker has nothing to route, but tries the first batch, so that a key that fails on many fails here too. */
const rehearsal = (key: Key<never>, { containerType, schema }: Site): Splitter => {
  let rehearsed = false
  return (container) => {
    if (!rehearsed) rehearse(containerType, schema, key, container)
    rehearsed = true
    return [container]
  }
}

const custom = (distribute: Distributor<unknown, unknown>, { containerType: type, peers, worker }: Site): Splitter => {
  const containerType: Site["containerType"] = type.partition === undefined
    ? type
    : Object.create(type, { partition: { value: partitionLent(type) } })
  const context = { containerType, worker, peers }
  return (container) => {
    const parts = distribute(container, context)
    if (parts.length > peers) throw new Error(`a distributor made ${parts.length} parts for ${peers} workers`)
    return parts
  }
}

/** `undefined` if every batch stays where it is. What the container lacks is refused even then. */
export const makeSplitter = (route: Route, site: Site): Splitter | undefined => {
  if (route._tag === "Pipeline") return undefined
  requireCapabilities(site.containerType, ["encode", "decode"])
  if (route._tag === "Custom") return custom(route.distribute, site)
  if (route._tag === "ByKey") requireCapabilities(site.containerType, ["read", "partition"])
  if (site.peers === 1) return route._tag === "ByKey" ? rehearsal(route.key, site) : undefined
  switch (route._tag) {
    case "ByKey":
      return byKey(route.key, site)
    case "Gather":
      return (container) => [container]
    case "Broadcast":
      return (container) => Array.from({ length: site.peers }, () => container)
  }
}
