import type { Summary, Timestamp } from "../../../Timestamp.ts"

/** The root scope or one nested in it. A nested scope's times are pairs whose first coordinate is its parent's. */
export interface Level {
  readonly timestamp: Timestamp<unknown>
  readonly parent: Level | undefined
  readonly depth: number
}

/** One step that a time can take: along an edge, or through an operator. No summary means that it stays as it is. */
export interface Arc {
  readonly from: number
  readonly to: number
  readonly summary: Summary<unknown> | undefined
}

/** A graph as progress tracking sees it: numbered locations (ports), each in a scope, and the arcs between them. */
export interface Topology {
  readonly levels: ReadonlyArray<Level>
  readonly arcs: ReadonlyArray<Arc>
}
