/** The two sides of a join. */

export interface Both<A> {
  readonly left: A
  readonly right: A
}

export type Side = keyof Both<unknown>

export const sides: ReadonlyArray<Side> = ["left", "right"]

export const both = <A>(make: (side: Side) => A): Both<A> => ({ left: make("left"), right: make("right") })

export const other = (side: Side): Side => side === "left" ? "right" : "left"

/** Says on which side a description failed. */
export const onSide = <A>(side: Side, describe: () => A): A => {
  try {
    return describe()
  } catch (error) {
    throw new Error(`on the ${side}, ${error instanceof Error ? error.message : String(error)}`, { cause: error })
  }
}
