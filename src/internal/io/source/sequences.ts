/** Which of a source's partitions follow each other in time, and so are read in turn. */
import type { Source } from "../../../Source.ts"

/** The key under which a merged source says this for each partition, since its parts may differ. */
export const Sequences: unique symbol = Symbol.for("effect-dataflow/Source/sequences")

type AnySource = Source<unknown, unknown, unknown> & { readonly [Sequences]?: (partition: string) => string }

/** A name that the partitions of one sequence share. A partition that follows no other is a sequence of its own. */
export const sequenceOf = (source: AnySource, partition: string): string =>
  source.sequential === true ? "" : source[Sequences]?.(partition) ?? partition
