/** Files, as sources and sinks. */
export { codeOf } from "./system.ts"
