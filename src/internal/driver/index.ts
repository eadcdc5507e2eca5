/** The driver, which runs every dataflow. */
export { CurrentCheckpointing } from "./checkpointing.ts"
export type { Epoch } from "./epochs.ts"
export { runCollectEpochs } from "./streams.ts"
