/** Shapes as version 1 of the stored formats saw them, for reading what it wrote. */
export { describeVersion1, version1CodecOf, version1Of } from "./shape.ts"
