/** Reading a source: partitions, positions and watermarks. */
export { commitsIn, commitsOf } from "./commits.ts"
export { readingFields, type ReadOptions } from "./fieldsRead.ts"
export * as Partitioned from "./fromSource.ts"
export type { FromSourceOptions, SourceStream } from "./fromSource.ts"
export { type NewInput, newInputChecks } from "./newInput.ts"
export { splitChunk } from "./splitChunk.ts"
export { shareable, type Stretch } from "./turns.ts"
