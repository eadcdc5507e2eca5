/** The fields that go between bytes and columns without being values on the way. */
import { type Field, isNullish, membersOf, type Shape } from "../../../value/index.ts"
import { isMicros, isMillis, valuesOf } from "../fields.ts"

/** What a field's last columns hold. A `Word` is a boolean or a literal. */
export type Content = "Int" | "Number" | "Decimal" | "Time" | "Micros" | "String" | "Word"

/**
 * How a field is laid out: a column of flags for each way in which it can lack a value, outermost first, and then the
 * columns of its content.
 */
export interface Form {
  readonly content: Content
  /** The key may be left out. */
  readonly optional: boolean
  /** What else stands for no value, if anything. */
  readonly blank: Shape | undefined
  /** The number of columns of flags. */
  readonly depth: number
}

const contentOf = (shape: Shape): Content | undefined => {
  switch (shape._tag) {
    case "Number":
      return isMillis(shape) ? "Time" : isMicros(shape) ? "Micros" : shape.integer ? "Int" : "Number"
    case "Date":
    case "DateTimeUtc":
      return "Time"
    case "Decimal":
    case "String":
      return shape._tag
    default:
      return shape._tag === "Boolean" || membersOf(shape).every(({ _tag }) => _tag === "Constant")
        ? "Word"
        : undefined
  }
}

/** The form of a field of the decoded side, if it has one. */
export const formOf = ({ optional, shape }: Field): Form | undefined => {
  const form = (inner: Shape, blank: Shape | undefined): Form | undefined => {
    const content = contentOf(inner)
    return content && { content, optional, blank, depth: Number(optional) + Number(blank !== undefined) }
  }
  if (shape._tag === "Option") return form(shape.value, shape)
  if (shape._tag !== "Union" || contentOf(shape) === "Word") return form(shape, undefined)
  const values = valuesOf(shape)
  return shape.members.length === 2 && values.length === 1 ? form(values[0], shape.members.find(isNullish)) : undefined
}
