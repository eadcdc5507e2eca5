/**
 * A map keeps its records' timestamps but not their event time, of which those are only lower bounds. An operator that
 * goes by time then needs the timestamps made exact before that map. Other dataflows do not pay for this.
 */
import { makeNode, type Node, type NodeInput, outputOf, pipeline, sameLevel } from "../../engine/graph/node.ts"
import { type AnyStream, levelOf, portOf, streamOf } from "../../engine/graph/stream.ts"

const timeKeepers = new WeakSet<Node>()

/** Says that the stream's operator sends each result at the timestamp of the record that it came from. */
export const keepingTimes = <S extends AnyStream>(self: S): S => {
  timeKeepers.add(portOf(self).node)
  return self
}

const keepsTimes = (node: Node): boolean =>
  (node.body._tag !== "Operator" || timeKeepers.has(node)) && node.summaries === undefined && !node.feedback
  && node.inputs.every(({ from }) => sameLevel(outputOf(from).level, node.outputs[0].level))

/** The inputs at which the records of a stream without event time last had one. */
const lossesOf = (self: AnyStream): Array<NodeInput> => {
  const losses: Array<NodeInput> = []
  const upstream = new Set([portOf(self).node])
  for (const node of upstream) {
    for (const input of keepsTimes(node) ? node.inputs : []) {
      if (outputOf(input.from).eventTime === undefined) upstream.add(input.from.node)
      else losses.push(input)
    }
  }
  return losses
}

/** The same stream, with `retime` applied wherever its records lost their event time. */
export const retimedBeforeLosses = <S extends AnyStream>(self: S, retime: (timed: AnyStream) => AnyStream): S => {
  const losses = self.eventTime === undefined ? lossesOf(self) : []
  if (losses.length === 0) return self
  const from = portOf(self)
  const { container, schema } = self
  return streamOf(makeNode({
    name: "event time",
    level: levelOf(self),
    inputs: [{ from, route: pipeline }],
    outputs: [{ schema, container, level: levelOf(self) }],
    body: { _tag: "Forward", ordered: false },
    stateless: true,
    detours: losses.map((input) => ({ input, via: portOf(retime(streamOf(input.from.node, input.from.index))) }))
  })) as AnyStream as S
}
