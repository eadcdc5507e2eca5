/** flechette allocates whatever a count asks for, so one corrupt count would exhaust the heap. These are checked first. */
import { MAX_DEPTH } from "../jsonValue.ts"
import {
  describe,
  DictionaryMessage,
  fieldOf,
  follow,
  int64,
  prefixOf,
  SchemaMessage,
  vectorOf,
  viewOf
} from "./frames.ts"

/** Columns of nulls and of runs take no bytes for each row. */
const ROWS_WITHOUT_BYTES = 1 << 22
/** flechette works out ten to the power of a column's scale, for each batch. */
const MAX_SCALE = 10_000
const DECIMAL = 7
const UNION = 14

const verifyType = (view: DataView, field: number): void => {
  const at = fieldOf(view, field, 2)
  const type = at === 0 ? 0 : view.getUint8(at)
  if (type === UNION) vectorOf(view, follow(view, fieldOf(view, field, 3)), 1, 4)
  const scale = type === DECIMAL ? fieldOf(view, follow(view, fieldOf(view, field, 3)), 1) : 0
  if (scale !== 0 && Math.abs(view.getInt32(scale, true)) > MAX_SCALE) {
    throw new Error(`a decimal column has a scale beyond ${MAX_SCALE}`)
  }
}

const verifySchema = (view: DataView, schema: number): void => {
  // Each field takes at least an offset, so more fields than that means that some are shared or contain themselves.
  let budget = view.byteLength / 4
  const verifyFields = (table: number, slot: number, depth: number): void => {
    for (const field of vectorOf(view, table, slot, 4).map((at) => follow(view, at))) {
      if (depth > MAX_DEPTH || budget-- < 0) throw new Error(`its fields nest more than ${MAX_DEPTH} deep`)
      verifyType(view, field)
      vectorOf(view, field, 6, 4)
      verifyFields(field, 5, depth + 1)
    }
  }
  vectorOf(view, schema, 2, 4)
  verifyFields(schema, 1, 1)
}

const verifyBatch = (view: DataView, batch: number, body: DataView): void => {
  const compressed = fieldOf(view, batch, 3) !== 0
  const buffers = vectorOf(view, batch, 2, 16)
  let bytes = 0
  for (const buffer of buffers) {
    const [offset, length] = [int64(view, buffer), int64(view, buffer + 8)]
    if (offset < 0 || length < 0 || offset + length > body.byteLength) throw new Error("a buffer overruns its batch")
    bytes += compressed && length > 0 ? Math.max(length, int64(body, offset)) : length
  }
  const rows = vectorOf(view, batch, 1, 16).map((node) => int64(view, node))
  if (rows.some((count) => count < 0 || count > 8 * bytes + ROWS_WITHOUT_BYTES)) {
    throw new Error("a column has more rows than its bytes can hold")
  }
  if (vectorOf(view, batch, 4, 8).some((at) => int64(view, at) > buffers.length)) {
    throw new Error("a column lacks its buffers")
  }
}

/** Throws if a message counts more of something than it could hold. */
export const verify = (message: Uint8Array): void => {
  const { length, prefix } = prefixOf(message)
  const view = viewOf(message.subarray(prefix, prefix + length))
  const root = follow(view, 0)
  const header = follow(view, fieldOf(view, root, 2))
  const { type } = describe(message)
  vectorOf(view, root, 4, 4)
  if (type === SchemaMessage) return verifySchema(view, header)
  const batch = type === DictionaryMessage ? follow(view, fieldOf(view, header, 1)) : header
  verifyBatch(view, batch, viewOf(message.subarray(prefix + length)))
}
