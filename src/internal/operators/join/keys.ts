/** The keys of a join's two sides, made comparable. Keys of types that cannot meet would match nothing, silently. */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import { keysMeet } from "../../value/index.ts"
import { type AnyKey, type Column, columnOf, isAbsent, type Records } from "../aggregate/index.ts"
import { type Both, both, onSide } from "./sides.ts"

type Convert = (key: unknown) => unknown

export interface JoinKey {
  readonly key: AnyKey
  /** Version 1 checkpoints have keys as the records do, and not converted. */
  readonly formerKeySchema: Schema.Schema<unknown>
  readonly fromFormerKey: Convert
}

interface Meeting extends Both<Convert | undefined> {
  readonly schema: Schema.Schema<unknown>
}

const meet = (left: Column<unknown>, right: Column<unknown>): Meeting => {
  const meeting = keysMeet(left.schema, right.schema)
  if ("reason" in meeting) throw new Error(meeting.reason)
  return meeting
}

const single = (
  given: AnyKey,
  { get, schema: formerKeySchema }: Column<unknown>,
  convert: Convert | undefined,
  schema: Schema.Schema<unknown>
): JoinKey =>
  convert === undefined
    ? { key: given, formerKeySchema, fromFormerKey: (key) => key }
    : { key: Key.make((record: unknown) => convert(get(record)), schema), formerKeySchema, fromFormerKey: convert }

/** Several fields are compared by position, as their names may differ. If one is absent, so is the key. */
const positional = (
  parts: ReadonlyArray<Column<unknown>>,
  converts: ReadonlyArray<Convert | undefined>,
  schema: Schema.Schema<unknown>
): JoinKey => {
  const tuple = (values: ReadonlyArray<unknown>): unknown =>
    values.some(isAbsent) ? null : values.map((value, at) => converts[at] === undefined ? value : converts[at](value))
  return {
    key: Key.make((record: unknown) => tuple(parts.map(({ get }) => get(record))), schema),
    formerKeySchema: Schema.NullOr(Schema.Tuple(parts.map(({ schema }) => schema))),
    fromFormerKey: (key) => key === null ? null : tuple(key as ReadonlyArray<unknown>)
  }
}

/** Each side's key, and a Schema that fits both. */
export const joinKeys = (
  given: Both<AnyKey>,
  records: Both<Records<unknown>>
): { readonly keys: Both<JoinKey>; readonly schema: Schema.Schema<unknown> } => {
  const named = both((side) => [given[side]].flat())
  const parts = both((side) => onSide(side, () => named[side].map((part) => columnOf(part, records[side]))))
  if (parts.left.length !== parts.right.length) {
    throw new Error(`the left key has ${parts.left.length} parts, and the right key has ${parts.right.length}`)
  }
  const meetings = parts.left.map((part, at) => meet(part, parts.right[at]))
  if (meetings.length === 1) {
    const [meeting] = meetings
    const { schema } = meeting
    return { schema, keys: both((side) => single(named[side][0], parts[side][0], meeting[side], schema)) }
  }
  const schema = Schema.NullOr(Schema.Tuple(meetings.map(({ schema }) => schema)))
  return { schema, keys: both((side) => positional(parts[side], meetings.map((meeting) => meeting[side]), schema)) }
}

/** Writes the id of each key, or -1 for one that is absent or unknown. With `adds`, new keys get ids. */
export const idsOf = (index: Key.Index<unknown>, keys: ArrayLike<unknown>, adds: boolean, ids: Int32Array): void => {
  if (!adds) index.findAll(keys, keys.length, ids)
  else if (keys instanceof Float64Array) index.internAll(keys, keys.length, ids)
  else for (let row = 0; row < keys.length; row++) ids[row] = isAbsent(keys[row]) ? -1 : index.intern(keys[row])
}
