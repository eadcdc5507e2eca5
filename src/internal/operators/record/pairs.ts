/** What joins of streams and of collections have in common. */

/** Which sides' records are results even when they match nothing: neither, one, or both. */
export type Kind = "inner" | "left" | "right" | "full"

export const kinds: ReadonlyArray<Kind> = ["inner", "left", "right", "full"]

/** Two records that match, or in an outer join one record and `null`. */
export interface Pair<A, B, K extends Kind = "inner"> {
  readonly left: K extends "right" | "full" ? A | null : A
  readonly right: K extends "left" | "full" ? B | null : B
}
