/** Arrow's IPC format. */
export { arrowEncoding } from "./encode.ts"
export * as Frames from "./frames.ts"
export { verify } from "./verify.ts"
