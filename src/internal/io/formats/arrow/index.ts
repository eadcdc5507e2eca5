/** Arrow's IPC format. */
export * as Frames from "./frames.ts"
export { verify } from "./verify.ts"
