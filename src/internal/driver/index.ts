/** The driver, which runs every dataflow. */
export { CurrentCheckpointing } from "./checkpointing.ts"
export type { Epoch } from "./epochs.ts"
export { CurrentMonitor, following, type Monitoring, type Standing } from "./observe/sampler.ts"
export { runCollectEpochs } from "./streams.ts"
