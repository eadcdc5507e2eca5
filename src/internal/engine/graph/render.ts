/** Plans as diagrams. Names are the users' text, so every label is escaped for its language. */
import { describeRoute } from "./fingerprint.ts"
import type { NodeOutput } from "./node.ts"
import type { Plan, PlannedOperator } from "./plan.ts"

interface Syntax {
  readonly header: string
  readonly footer: ReadonlyArray<string>
  node(id: string, label: string): string
  /** An exchange is drawn thick, and the way back round a loop dashed. */
  edge(from: string, to: string, label: string, style: "plain" | "exchange" | "feedback"): string
  open(id: string, label: string): string
  readonly close: string
}

const mermaidText = (text: string): string =>
  `"${text.replace(/[^\p{L}\p{N} +,._-]/gu, (sign) => `#${sign.codePointAt(0)};`)}"`

export const mermaid: Syntax = {
  header: "flowchart TD",
  footer: [],
  node: (id, label) => `${id}[${mermaidText(label)}]`,
  edge: (from, to, label, style) =>
    `${from} ${{ plain: "-->", exchange: "==>", feedback: "-.->" }[style]}|${mermaidText(label)}| ${to}`,
  open: (id, label) => `subgraph ${id}[${mermaidText(label)}]`,
  close: "end"
}

const dotText = (text: string): string =>
  `"${text.replace(/["\\]/g, "\\$&").replaceAll("&", "&amp;").replace(/\r\n?|\n/g, "\\n")}"`

export const dot: Syntax = {
  header: "digraph dataflow {",
  footer: ["}"],
  node: (id, label) => `${id} [shape=box, label=${dotText(label)}];`,
  edge: (from, to, label, style) =>
    `${from} -> ${to} [label=${dotText(label)}${
      { plain: "", exchange: ", style=bold", feedback: ", style=dashed" }[style]
    }];`,
  open: (id, label) => `subgraph cluster_${id} { label=${dotText(label)};`,
  close: "}"
}

export const render = (plan: Plan, syntax: Syntax, containerName: (output: NodeOutput) => string): string => {
  let regions = 0
  const group = (operators: ReadonlyArray<PlannedOperator>, depth: number): Array<string> => {
    const own = operators.filter(({ node }) => node.region.length === depth)
    const inner = new Set(operators.flatMap(({ node }) => node.region.slice(depth, depth + 1)))
    return [
      ...own.map(({ index, node }) => syntax.node(`n${index}`, node.name)),
      ...[...inner].flatMap((name) => [
        syntax.open(`r${regions++}`, name),
        ...group(operators.filter(({ node }) => node.region[depth] === name), depth + 1).map((line) => `  ${line}`),
        syntax.close
      ])
    ]
  }
  const edges = plan.edges.map(({ from, route, to }) => {
    const exchanged = route._tag !== "Pipeline"
    const container = containerName(plan.operators[from.operator].node.outputs[from.output])
    const style = exchanged ? "exchange" : plan.operators[to.operator].node.feedback ? "feedback" : "plain"
    return syntax.edge(
      `n${from.operator}`,
      `n${to.operator}`,
      exchanged ? `${container}, ${describeRoute(route)}` : container,
      style
    )
  })
  return [syntax.header, ...[...group(plan.operators, 0), ...edges].map((line) => `  ${line}`), ...syntax.footer].join(
    "\n"
  )
}
