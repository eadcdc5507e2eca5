/** The operators in which a dataflow's streams end: outputs, probes and sinks. */
import * as Effect from "effect/Effect"
import type { Contract } from "../../Exchange.ts"
import type { Sink } from "../../Sink.ts"
import { type AnyStream, type Input, type Node, nodesBehind, portOf, type Route } from "../engine/graph/index.ts"
import { isCollection, orData } from "../operators/collection/index.ts"
import { type Named, sink } from "../operators/record/index.ts"
import type { Context } from "../state/index.ts"
import { StoredEpochs } from "./epochs.ts"
import { Outlet } from "./outlet.ts"
import { SinkParts } from "./sinkParts.ts"
import { StoredContents } from "./view/stored.ts"

const toProgram = { _tag: "Gather", plain: true } satisfies Route as Contract<unknown>

type MakeOutlet = (context: Context<unknown>, input: Input<unknown, unknown, unknown>) => Outlet

/** Worker 0 keeps the outlet under the stream that this gives. The others make one too, to declare the same states. */
const end = (stream: AnyStream, name: string, contract: Contract<unknown> | undefined, make: MakeOutlet): AnyStream => {
  const ended: AnyStream = sink(
    stream,
    { name, contract, stateless: true },
    ({ context, input }) => {
      const outlet = make(context, input)
      return context.worker === 0 ? context.local(ended, () => outlet).run : () => input.forEach(() => {})
    }
  )
  return ended
}

const forSink =
  ({ schema }: AnyStream, wholeTimes: boolean, placement: "first" | "anywhere"): MakeOutlet => (context, input) => {
    const outlet = new Outlet(context, input, true, schema)
    if (wholeTimes) outlet.giveWholeTimes(new StoredEpochs(context, orData(schema), placement))
    return outlet
  }

export const probeEnd = (stream: AnyStream, name: string): AnyStream =>
  end(stream, name, undefined, (context, input) => new Outlet(context, input, false, stream.schema))

/** The end of a lone stream, whose records go to a sink or straight to the program. */
export const sinkEnd = (stream: AnyStream, name: string, wholeTimes: boolean): AnyStream =>
  end(stream, name, toProgram, forSink(stream, wholeTimes, "first"))

/** Views are made once the dataflow runs, so every output that could have one declares the state for it. */
export const outputEnd = (stream: AnyStream, name: string): AnyStream =>
  end(stream, name, toProgram, (context, input) => {
    const outlet = new Outlet(context, input, true, stream.schema)
    if (isCollection(stream)) StoredContents.declare(context, outlet)
    return outlet
  })

/** A sink, and the stream under which worker 0 keeps its outlet. */
export interface SinkEnd {
  readonly name: string
  readonly sink: Sink<unknown, unknown>
  /** There is none for a sink that runs on every worker. */
  readonly outlet: AnyStream | undefined
}

const sinkEnds: WeakMap<Node, SinkEnd> = new WeakMap()

export const writeTo = (self: AnyStream, target: SinkEnd["sink"], { name = target.name }: Named = {}): AnyStream => {
  const [isParted, wholeTimes] = [target.part !== undefined, target.wholeTimes === true]
  const ended = !isParted ? sinkEnd(self, name, wholeTimes) : sink(
    self,
    { name, stateless: true },
    ({ context, input }) =>
      Effect.suspend(() => SinkParts.make(context, target, forSink(self, wholeTimes, "anywhere")(context, input)))
  )
  sinkEnds.set(portOf(ended).node, { name, sink: target, outlet: isParted ? undefined : ended })
  return ended
}

/** The nodes of every `writeTo` that these nodes depend on. */
export const sinkNodesBehind = (roots: ReadonlyArray<Node>): Array<Node> =>
  nodesBehind(roots).filter((node) => sinkEnds.has(node))

/** Every `writeTo` that these nodes depend on. */
export const sinkEndsBehind = (roots: ReadonlyArray<Node>): Array<SinkEnd> =>
  sinkNodesBehind(roots).map((node) => sinkEnds.get(node)!)
