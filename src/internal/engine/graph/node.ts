/** The description of a dataflow: nodes that point at the outputs they read. Nothing here runs. */
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Key } from "../../../Key.ts"
import type { Summary, Timestamp } from "../../../Timestamp.ts"
import type { Builder, Minimal, Options, Step } from "../../container/index.ts"
import type { Level } from "../progress/index.ts"
import type { Context, Input, Logic, Output } from "./handles.ts"

/** How a stream's records are carried. A stream is a `Format` too, so an output can be given "like this stream". */
export interface Format<A, C = unknown> {
  /** Without one, records travel in arrays and cannot be exchanged. */
  readonly schema?: Schema.Schema<A> | undefined
  /** Pins the container, whatever the Layer says. */
  readonly container?: Pinned<A, C> | undefined
  /** The field that holds each record's event time, which is never before its timestamp. */
  readonly eventTime?: string | undefined
}

/** A `Container.Kind`, declared as a method so that streams stay covariant. */
export type Pinned<A, C> = { kind(schema: Schema.Schema<A> | undefined, options: Options): Minimal<A, C> }["kind"]

/** Splits a batch between workers. The parts are the engine's to release; the batch itself is borrowed. */
export type Distributor<A, C> = (
  container: C,
  context: { readonly containerType: Minimal<A, C>; readonly worker: number; readonly peers: number }
) => ReadonlyArray<C | undefined>

/** Which workers an input's records go to. */
export type Route =
  | { readonly _tag: "Pipeline" }
  | { readonly _tag: "Broadcast" }
  | { readonly _tag: "ByKey"; readonly key: Key<never> }
  /** To worker 0. `plain` lets a stream with no Schema cross threads as plain data. */
  | { readonly _tag: "Gather"; readonly plain: boolean }
  | { readonly _tag: "Custom"; readonly distribute: Distributor<unknown, unknown> }

export const pipeline: Route = { _tag: "Pipeline" }

/** One output of a node. */
export interface Port {
  readonly node: Node
  readonly index: number
}

export interface NodeInput {
  readonly from: Port
  readonly route: Route
}

/** A change to a part of the graph that was described earlier. */
export type Detour =
  /** The input is to read `via`, an operator whose only input is what it read before. */
  | { readonly _tag: "Via"; readonly input: NodeInput; readonly via: Port }
  /** The node is to run another body, which has the same ports and states. */
  | { readonly _tag: "Body"; readonly node: Node; readonly body: Body }

export interface NodeOutput extends Format<unknown> {
  readonly level: Level
  readonly builder?: ((containerType: Minimal<unknown, unknown>) => Builder<unknown, unknown>) | undefined
  /** Filled in for each worker, where its readers take only these fields from a batch of columns. */
  readonly fieldsRead?: ReadonlySet<string> | undefined
}

export interface Ports {
  readonly inputs: ReadonlyArray<Input<unknown, unknown, unknown>>
  readonly outputs: ReadonlyArray<Output<unknown, unknown, unknown>>
  readonly context: Context<unknown>
}

export type Build = (ports: Ports) => Logic | Effect.Effect<Logic, unknown, unknown>

export type Body =
  | { readonly _tag: "Operator"; readonly build: Build }
  /** Record operators, which fuse. With no steps it converts between containers. */
  | { readonly _tag: "Steps"; readonly steps: ReadonlyArray<Step> }
  /** Passes every input's containers on through its summary. With `ordered`, earlier inputs always go first. */
  | { readonly _tag: "Forward"; readonly ordered: boolean }

/** No summary stands for the one that changes nothing. */
export type Summaries = ReadonlyArray<Summary<unknown> | undefined>

export interface Node {
  readonly name: string
  /** The regions that it is in, outermost first. */
  readonly region: ReadonlyArray<string>
  readonly level: Level
  /** A feedback node gets its input once the rest of its loop has been described. */
  readonly inputs: Array<NodeInput>
  readonly outputs: ReadonlyArray<NodeOutput>
  readonly body: Body
  /** Without this, every input reaches every output unchanged. */
  readonly summaries?: ((input: number, output: number) => Summaries) | undefined
  /** Its input closes a cycle, so it is not ordered after it, and its output never waits for credit. */
  readonly feedback?: boolean | undefined
  /** It keeps nothing between activations that a checkpoint would have to save. */
  readonly stateless?: boolean | undefined
  /** What it needs upstream. They are taken only in a dataflow that has this node. */
  readonly detours?: ReadonlyArray<Detour> | undefined
  /** Why it cannot run. Describing never throws: this is reported when the dataflow is started. */
  readonly problem?: string | undefined
}

const unchanged: Summaries = [undefined]

export const summariesOf = (node: Node, input: number, output: number): Summaries =>
  node.summaries === undefined ? unchanged : node.summaries(input, output)

export const outputOf = (port: Port): NodeOutput => port.node.outputs[port.index]

export const rootLevel = (timestamp: Timestamp<unknown>): Level => ({ timestamp, parent: undefined, depth: 0 })

/** Nested scopes are distinct by identity, and roots by the name of their timestamp. */
export const sameLevel = (a: Level, b: Level): boolean =>
  a === b || (a.depth === 0 && b.depth === 0 && a.timestamp.name === b.timestamp.name)

let currentRegion: ReadonlyArray<string> = []

export const makeNode = (node: Omit<Node, "region">): Node => ({ ...node, region: currentRegion })

/** Nodes made during `describe` belong to the region. */
export const inRegion = <A>(name: string, describe: () => A): A => {
  const outer = currentRegion
  currentRegion = [...outer, name]
  try {
    return describe()
  } finally {
    currentRegion = outer
  }
}
