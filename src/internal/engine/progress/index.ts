/** Progress tracking, as a plain data structure. */
export { ChangeBatch, type Update } from "./changes.ts"
export { checkTime, timeProblem } from "./checkTime.ts"
export { Counts } from "./counts.ts"
export { findStuckCycle } from "./cycles.ts"
export { formatTime } from "./format.ts"
export { Sweep } from "./sweep.ts"
export type { Arc, Level, Topology } from "./topology.ts"
export { SummaryError, Tracker } from "./tracker.ts"
