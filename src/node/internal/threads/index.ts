/** Starting and watching threads. */
export { bootstrap } from "./bootstrap.ts"
export { within } from "./deadline.ts"
export { loadEntry } from "./entry.ts"
export { inheritedFlags, launch } from "./launch.ts"
export * as Check from "./options.ts"
export { allocateMesh, allReady, startThreads } from "./pool.ts"
export { entryUrl, MAX_THREADS, spawn } from "./spawn.ts"
export { type FirstFailure, type Handle, supervise, thread } from "./supervisor.ts"
