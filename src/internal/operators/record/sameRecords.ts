/**
 * Whether the records of one Schema can join a stream of another. Only what is sure to go wrong is refused here. Where
 * some would fit, as numbers do in a stream of integers, each is checked as it comes.
 */
import type * as Schema from "effect/Schema"
import { describeShape, fitsOf, isProduct, membersOf, type Shape, shapeOf } from "../../value/index.ts"
import { contentsOf, isMicros } from "./micros.ts"

type Reason = string | undefined

const at = (path: ReadonlyArray<string>): string => path.length === 0 ? "" : `${path.join(".")}: `

const isScalar = ({ _tag }: Shape): boolean => ["Number", "Boolean", "BigInt", "String"].includes(_tag)

const isUnknown = ({ _tag }: Shape): boolean => ["Data", "Opaque", "Suspend"].includes(_tag)

const whyNever = (from: Shape, into: Shape, path: ReadonlyArray<string>): Reason => {
  const [a, b] = [from, into].map((shape) => contentsOf(shape).find(({ _tag }) => _tag === "Number"))
  if (a !== undefined && b !== undefined && isMicros(a) !== isMicros(b)) {
    return `${at(path)}only one of them is EpochMicros`
  }
  const reasons = membersOf(from).flatMap((one) => membersOf(into).map((other) => whyNotMember(one, other, path)))
  return reasons.includes(undefined) ? undefined : reasons[0]
}

const whyNotMember = (from: Shape, into: Shape, path: ReadonlyArray<string>): Reason => {
  const unless = (fits: boolean): Reason =>
    fits ? undefined : `${at(path)}expected ${describeShape(into)}, got ${describeShape(from)}`
  if (isUnknown(from) || isUnknown(into)) return undefined
  if (from._tag === "Constant") return unless(fitsOf(into)(from.value))
  if (into._tag === "Constant") return unless(fitsOf(from)(into.value))
  if (isScalar(from) || isScalar(into)) return unless(from._tag === into._tag)
  if (from._tag === "Struct" && into._tag === "Class") return `${at(path)}expected a ${into.name}, got a plain object`
  if (from._tag === "Tuple" && into._tag === "Tuple") {
    return unless(from.elements.length === into.elements.length)
      ?? into.elements.map((part, i) => whyNever(from.elements[i], part, [...path, String(i)])).find(Boolean)
  }
  if (!isProduct(from) || !isProduct(into)) return undefined
  return into.fields.map(({ name, optional, shape }) => {
    const own = from.fields.find((field) => field.name === name)
    if (own !== undefined) return whyNever(own.shape, shape, [...path, name])
    // A class may have the field as a getter.
    return optional || from._tag === "Class" ? undefined : `${at([...path, name])}the field is missing`
  }).find(Boolean)
}

/** Throws if the records of `from` cannot fit `into`. The two descriptions are for the message. */
export const checkRecordsFit = (
  from: Schema.Top | undefined,
  into: Schema.Top | undefined,
  names: { readonly from: string; readonly into: string }
): void => {
  if (from === undefined || into === undefined || from === into) return
  const reason = whyNever(shapeOf(from), shapeOf(into), [])
  if (reason === undefined) return
  throw new Error(`the records of ${names.from} do not fit the Schema of ${names.into}: ${reason}`)
}
