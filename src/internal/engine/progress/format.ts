import * as Formatter from "effect/Formatter"

/** A time as messages show it. */
export const formatTime = (time: unknown): string =>
  Array.isArray(time) ? `(${time.map(formatTime).join(", ")})` : Formatter.format(time)
