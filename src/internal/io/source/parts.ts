/** Which source a partition really comes from, since the parts of a merged source may each be read in their own way. */
import type { Source } from "../../../Source.ts"
import { checkRecordsFit } from "../../operators/record/index.ts"

/** The key under which a merged source says this. */
export const Parts: unique symbol = Symbol.for("effect-dataflow/Source/parts")

/** The key under which a merged source has the sources that it was made of. */
export const Members: unique symbol = Symbol.for("effect-dataflow/Source/members")

export interface Part {
  readonly source: Source<unknown, unknown, unknown>
  /** The same for the partitions of one part, and for no others. */
  readonly path: string
}

type AnySource = Source<unknown, unknown, unknown> & {
  readonly [Parts]?: (partition: string) => Part
  readonly [Members]?: ReadonlyArray<AnySource>
}

/** What a merged source has been given to say of all its partitions comes before what its parts say. */
export const partOf = (source: AnySource, partition: string): Part =>
  source.sequential === true || source.endless === true || source.together === true
    ? { source, path: "" }
    : source[Parts]?.(partition) ?? { source, path: "" }

/** For each source that it consists of, whether that may go on for ever, if it says. */
export const endlessness = (source: AnySource): Array<boolean | undefined> =>
  source.watch !== undefined || source.endless === true
    ? [true]
    : source[Members]?.flatMap(endlessness) ?? [source.endless]

/** Throws if a merged source has a part whose records cannot fit the Schema of its first. */
export const checkMembers = (source: AnySource): void =>
  source[Members]?.forEach((member, i, [first]) => {
    checkRecordsFit(member.schema, first.schema, { from: `merged source ${i + 1}`, into: "the first" })
    checkMembers(member)
  })
