/** Which source a partition really comes from, since the parts of a merged source may each be read in their own way. */
import type { Source } from "../../../Source.ts"

/** The key under which a merged source says this. */
export const Parts: unique symbol = Symbol.for("effect-dataflow/Source/parts")

export interface Part {
  readonly source: Source<unknown, unknown, unknown>
  /** The same for the partitions of one part, and for no others. */
  readonly path: string
}

type AnySource = Source<unknown, unknown, unknown> & { readonly [Parts]?: (partition: string) => Part }

/** What a merged source has been given to say of all its partitions comes before what its parts say. */
export const partOf = (source: AnySource, partition: string): Part =>
  source.sequential === true || source.endless === true || source.together === true
    ? { source, path: "" }
    : source[Parts]?.(partition) ?? { source, path: "" }
