/** Parquet has no durations and no time zones. Writers built on Arrow keep them in a copy of the Arrow schema. */
import type { FileMetaData } from "hyparquet"
import { UNIT_NANOS } from "../../../container/arrow/index.ts"
import { fieldOf, follow, prefixOf, vectorOf, viewOf } from "../arrow/frames.ts"
import { verify } from "../arrow/verify.ts"

/** What a leaf column's own type does not say. */
export interface Hint {
  readonly zone?: string
  /** The column counts durations of this unit. */
  readonly unitNanos?: number
}

const [TIMESTAMP, DURATION, MILLISECOND] = [10, 18, 1]

const hintsOfField = (view: DataView, field: number): Array<Hint> => {
  const children = vectorOf(view, field, 5, 4)
  if (children.length > 0) return children.flatMap((child) => hintsOfField(view, follow(view, child)))
  const kind = view.getUint8(fieldOf(view, field, 2))
  if (kind !== TIMESTAMP && kind !== DURATION) return [{}]
  const type = follow(view, fieldOf(view, field, 3))
  if (kind === TIMESTAMP) {
    const zone = vectorOf(view, type, 1, 1).map((at) => String.fromCharCode(view.getUint8(at))).join("")
    return [zone === "" ? {} : { zone }]
  }
  const unit = fieldOf(view, type, 0)
  return [{ unitNanos: UNIT_NANOS[unit === 0 ? MILLISECOND : view.getUint16(unit, true)] }]
}

/** A hint for each leaf column in order, or none. Tools copy this schema into files that it no longer describes. */
export const hintsOf = ({ key_value_metadata: pairs, schema }: FileMetaData): ReadonlyArray<Hint> => {
  const stored = pairs?.find(({ key }) => key === "ARROW:schema")?.value
  if (stored === undefined) return []
  try {
    const message = Uint8Array.from(atob(stored), (letter) => letter.charCodeAt(0))
    verify(message)
    const view = viewOf(message.subarray(prefixOf(message).prefix))
    const fields = vectorOf(view, follow(view, fieldOf(view, follow(view, 0), 2)), 1, 4)
    const hints = fields.flatMap((field) => hintsOfField(view, follow(view, field)))
    return hints.length === schema.slice(1).filter((element) => !element.num_children).length ? hints : []
  } catch {
    return []
  }
}
