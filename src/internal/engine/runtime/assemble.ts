/** Makes a plan's operators, ports and channels for one worker. Their logic comes later. */
import type * as Schema from "effect/Schema"
import type { Frontier } from "../../../Frontier.ts"
import { array, asGiven, columnar, type Encodable, type Minimal, type Options } from "../../container/index.ts"
import { codecOf } from "../../value/index.ts"
import { edgesAfter, type NodeOutput, orRefuse, type Pinned, type Plan, summariesOf } from "../graph/index.ts"
import { Brake } from "./brake.ts"
import { Channel } from "./channel.ts"
import { Declared } from "./declared.ts"
import type { Codecs } from "./frames.ts"
import { InputPort } from "./input.ts"
import type { Operator } from "./operator.ts"
import { OutputPort } from "./output.ts"
import { makeSplitter } from "./routes.ts"
import { type Host, Slot } from "./slot.ts"

/** How one worker makes containers. */
export interface Containers {
  /** The Layer's choice. */
  readonly make: (schema: Schema.Schema<unknown>, options: Options) => Minimal<unknown, unknown>
  readonly options: Options
}

export interface Assembly {
  readonly operators: ReadonlyArray<Operator>
  /** By channel. */
  readonly inputs: ReadonlyArray<InputPort>
  readonly brakes: ReadonlyArray<Brake>
  readonly codecs: Codecs
}

/** Outputs of one format get one container type, so a batch can be passed from one to the next as it is. */
export const containerTypes = ({ make, options }: Containers): (output: NodeOutput) => Minimal<unknown, unknown> => {
  const made = new Map<unknown, Map<unknown, Minimal<unknown, unknown>>>()
  return ({ container, schema }) => {
    const kind = container ?? (schema === undefined ? array : make) as Pinned<unknown, unknown>
    const bySchema = made.get(kind) ?? made.set(kind, new Map()).get(kind)!
    return bySchema.get(schema) ?? bySchema.set(schema, kind(schema, options)).get(schema)!
  }
}

/** Throws `GraphError`. */
export const assemble = (
  plan: Plan,
  host: Host,
  containers: Containers,
  frontierAt: (location: number) => Frontier<unknown>
): Assembly => {
  const typeOf = containerTypes(containers)
  const slots = plan.operators.map(({ index, node }) => new Slot(host, index, node.name))
  const isBuiltIn = containers.make === array || containers.make === columnar
  const outputs = plan.operators.map(({ demands, index, node, outputs }) =>
    node.outputs.map((output, port) => {
      const demand = isBuiltIn ? demands[port] : undefined
      const own = orRefuse(node.name, () => typeOf(output))
      const type = demand === undefined ? own : asGiven(own.name, output.schema!, containers.options)
      return new OutputPort(slots[index], port, outputs[port], { ...output, fieldsRead: demand?.fields }, type)
    })
  )
  const inputs = plan.edges.map((edge) => {
    const [writer, reader] = [plan.operators[edge.from.operator].node, plan.operators[edge.to.operator].node]
    const output = outputs[edge.from.operator][edge.from.output]
    const { containerType } = output
    const site = {
      containerType,
      schema: writer.outputs[edge.from.output].schema,
      worker: host.worker,
      peers: host.peers
    }
    const channel = new Channel({
      edge,
      type: containerType,
      writer: output.slot,
      reader: slots[edge.to.operator],
      split: orRefuse(reader.name, () => makeSplitter(edge.route, site)),
      feedback: writer.feedback === true
    })
    output.channels.push(channel)
    const summaries = reader.outputs.map((_, port) => summariesOf(reader, edge.to.input, port))
    return new InputPort(channel, summaries, frontierAt(edge.location))
  })
  const operators = plan.operators.map(({ edges, index, node }): Operator => ({
    node,
    slot: slots[index],
    inputs: edges.map((edge) => inputs[edge.channel]),
    outputs: outputs[index],
    declared: new Declared(),
    logic: () => {}
  }))
  const brakes = plan.operators.filter(({ edges }) => edges.length === 0).map(({ index }) =>
    slots[index].brake = new Brake(slots[index], edgesAfter(plan, index).map(({ channel }) => inputs[channel]))
  )
  const { levels } = plan.topology
  const times = new Map([...new Set(levels)].map((level) => [level, codecOf(level.timestamp.schema)]))
  const channels = plan.edges.map(({ channel, location, route }) =>
    route._tag === "Pipeline" ? undefined : { location, codec: inputs[channel].containerType as Encodable<unknown> }
  )
  return { operators, inputs, brakes, codecs: { times: levels.map((level) => times.get(level)!), channels } }
}
