/** Descriptions of dataflows, and the plans made from them. */
export { orRefuse } from "./check.ts"
export { describeRoute, difference, fingerprint } from "./fingerprint.ts"
export type { Capability, Context, Input, Logic, Message, Output, Permit, Session } from "./handles.ts"
export { type JobCall, jobsBehind, returnedBy } from "./job.ts"
export {
  type Detour,
  type Distributor,
  type Format,
  inRegion,
  makeNode,
  type Node,
  type NodeOutput,
  outputOf,
  type Pinned,
  pipeline,
  type Ports,
  rootLevel,
  type Route,
  sameLevel,
  type Summaries,
  summariesOf
} from "./node.ts"
export { type Edge, edgesAfter, makePlan, type Plan, sort as nodesBehind } from "./plan.ts"
export { dot, mermaid, render } from "./render.ts"
export {
  type AnyStream,
  type ErrorOf,
  formatOf,
  isStream,
  levelOf,
  portOf,
  type ServicesOf,
  type Stream,
  streamOf,
  type SuccessOf
} from "./stream.ts"
