/**
 * A map keeps its records' timestamps but not their event time, of which those are only lower bounds. An operator that
 * goes by time then needs the timestamps made exact before that map. Other dataflows do not pay for this.
 */
import {
  type AnyStream,
  type Detour,
  levelOf,
  makeNode,
  type Node,
  outputOf,
  pipeline,
  portOf,
  sameLevel,
  streamOf
} from "../../engine/graph/index.ts"

const timeKeepers = new WeakSet<Node>()

/** Says that the stream's operator sends each result at the timestamp of the record that it came from. */
export const keepingTimes = <S extends AnyStream>(self: S): S => {
  timeKeepers.add(portOf(self).node)
  return self
}

const exactTwins = new WeakMap<Node, () => AnyStream>()

/** An operator that sends at lower bounds, which is cheaper, unless a reader needs its results' own times. */
export const exactOnDemand = <S extends AnyStream>(describe: (exact: boolean) => S): S => {
  const self = describe(false)
  exactTwins.set(portOf(self).node, () => describe(true))
  return self
}

const keepsTimes = (node: Node): boolean =>
  (node.body._tag !== "Operator" || timeKeepers.has(node)) && node.summaries === undefined && !node.feedback
  && node.inputs.every(({ from }) => sameLevel(outputOf(from).level, node.outputs[0].level))

/** What makes timestamps exact at each place where the records of a stream without event time last had one. */
const detoursOf = (self: AnyStream, retime: Retime): Array<Detour> => {
  const detours: Array<Detour> = []
  const upstream = new Set([portOf(self).node])
  for (const node of upstream) {
    const twin = exactTwins.get(node)
    if (twin !== undefined) detours.push({ _tag: "Body", node, body: portOf(twin()).node.body })
    for (const input of keepsTimes(node) ? node.inputs : []) {
      const source = streamOf(input.from.node, input.from.index)
      if (source.eventTime === undefined) upstream.add(input.from.node)
      else detours.push({ _tag: "Via", input, via: portOf(retime(source)) })
    }
  }
  return detours
}

type Retime = (timed: AnyStream) => AnyStream

/** The same stream, with `retime` applied wherever its records lost their event time. */
export const retimedBeforeLosses = <S extends AnyStream>(self: S, retime: Retime): S => {
  const detours = self.eventTime === undefined ? detoursOf(self, retime) : []
  if (detours.length === 0) return self
  const from = portOf(self)
  const { container, schema } = self
  return streamOf(makeNode({
    name: "event time",
    level: levelOf(self),
    inputs: [{ from, route: pipeline }],
    outputs: [{ schema, container, level: levelOf(self) }],
    body: { _tag: "Forward", ordered: false },
    stateless: true,
    detours
  })) as AnyStream as S
}
