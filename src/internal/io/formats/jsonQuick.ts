/** The generated reader of JSON objects, one on each line. Whatever it is not sure of, it leaves to the general one. */
import type * as SchemaAST from "effect/SchemaAST"
import {
  ColumnCollector,
  constantsOf,
  emitPresent,
  emitRead,
  emitScan,
  hasQuickReader,
  quickReader,
  type Slot
} from "./columns/collector.ts"
import { Interner } from "./columns/interner.ts"
import type { Parse } from "./columns/stores.ts"
import { colonEnd, isPadded, skipSpace, textEnd, valueEnd } from "./jsonScan.ts"
import type { KeyFinder } from "./names.ts"
import type { Field, Rows } from "./rows.ts"
import type { Spelling } from "./spelling.ts"
import { type Progress, type Quick, QUOTE } from "./text.ts"
import { decodeUtf8At } from "./utf8.ts"
import type { Convert } from "./validate.ts"
import { emitBelow, emitEqual, emitFirstByte, HIGH_BITS } from "./words.ts"

/** What the general reader of a struct is made of. */
export interface General<A> {
  readonly ast: SchemaAST.AST
  readonly rows: Rows<A>
  readonly spelling: Spelling
  readonly finder: KeyFinder
  /** From text to what a field reads. */
  readonly parse: Convert
  /** The first object, whose keys the others probably have too. */
  readonly first: Record<string, unknown>
}

/** The most keys of no field that are remembered. */
const MOST_KEYS = 1 << 12

/** The keys of no field that generated code looks for, which it does one after another. */
const MOST_OTHERS = 12
const LONGEST_OTHER = 64

/** Passes the members that generated code does not know. */
class MemberCursor {
  breaks: number = 0
  readonly colonEnd = colonEnd
  readonly isPadded = isPadded
  readonly skipSpace = skipSpace
  readonly textEnd = textEnd
  readonly valueEnd = valueEnd
  private readonly harmless: Interner = new Interner()
  private readonly matters: (key: string) => boolean

  constructor(matters: (key: string) => boolean) {
    this.matters = matters
  }

  /** Where the member at `at` ends, or -1 if it is not valid or could be a field. */
  otherEnd(bytes: Uint8Array, view: DataView, at: number): number {
    const end = bytes[at] === QUOTE ? textEnd(bytes, view, at) : -1
    if (end < 0) return -1
    if (this.harmless.find(view, at, end) < 0) {
      if (this.matters(JSON.parse(decodeUtf8At(bytes, at, end)!))) return -1
      if (this.harmless.size < MOST_KEYS && end - at < 256) this.harmless.add(view, at, end, 0)
    }
    const value = colonEnd(bytes, end)
    return value < 0 ? -1 : bytes[value] === QUOTE ? textEnd(bytes, view, value) : valueEnd(bytes, value, 1)
  }
}

/** Reads a field from valid JSON. */
const parserOf = ({ read }: Field, parse: Convert): Parse => (bytes, start, end) => {
  if (bytes[start] === 0x6e) return read(null)
  const inner = bytes[start] === QUOTE ? decodeUtf8At(bytes, start + 1, end - 1)! : undefined
  return read(inner !== undefined && !inner.includes("\\") ? inner : parse(decodeUtf8At(bytes, start, end)))
}

/** Source that tests for a key at `at`. The key enters it only as numbers. */
const emitKey = (key: string): { readonly test: string; readonly length: number } => {
  const bytes = new TextEncoder().encode(JSON.stringify(key))
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  const { length } = bytes
  const tests = length < 4
    ? Array.from(bytes, (byte, i) => `bytes[at + ${i}] === ${byte}`)
    : Array.from({ length: Math.ceil(length / 4) }, (_, word) => Math.min(4 * word, length - 4))
      .map((offset) => `view.getInt32(at + ${offset}, true) === ${view.getInt32(offset, true)}`)
  return { test: [`at + ${length} < limit`, ...tests].join(" && "), length }
}

/** Source for `plainEnd`, which gives the end of the string at `at` if that is ASCII without escapes, and otherwise -1. */
const PLAIN_END = `const plainEnd = (bytes, view, at, limit) => {
  for (at++; at + 4 <= limit; at = at + 4 | 0) {
    const word = view.getInt32(at, true);
    const stops = (${emitBelow("word", 0x20)} | ${emitEqual("word", QUOTE)} | ${
      emitEqual("word", 0x5c)
    } | word) & ${HIGH_BITS};
    if (stops === 0) continue;
    at = at + ${emitFirstByte("stops")} | 0;
    return bytes[at] === ${QUOTE} ? at + 1 : -1;
  }
  return -1;
};`

/** Source that finds the `end` of the value at `at`, and says whether it has one. */
const FIND_END = `((bytes[at] === ${QUOTE} && (end = plainEnd(bytes, view, at, limit)) >= 0) ||
  (end = bytes[at] === ${QUOTE} ? textEnd(bytes, view, at) : valueEnd(bytes, at, 1)) >= 0)`

/** Source that reads the value at `at` into a slot, and leaves `at` at its end. */
const emitValue = (slot: Slot, i: number, spelling: Spelling): string => {
  const { epochs, mark } = constantsOf(spelling)
  const read = emitRead(slot, i, `bytes[at] === ${QUOTE}`)
  const any = `if (!${FIND_END} || !${read}) break rows;`
  const quoted = emitScan(slot, i, "at + 1", String(mark))
  if (quoted === undefined) return `${any} at = end;`
  const bare = slot.method === "Micros"
    ? "-1"
    : slot.method !== "Time"
    ? emitScan(slot, i, "at", String(0x2e))
    : epochs
    ? `scanEpoch(bytes, at, values${i}, row)`
    : "-1"
  // A number that was scanned may go on with a fraction or an exponent.
  return `if (bytes[at] === ${QUOTE}
      ? (end = ${quoted}) >= 0 && bytes[end++] === ${QUOTE}
      : (end = ${bare}) >= 0 && bytes[end] !== 0x2e && (bytes[end] | 0x20) !== 0x65 && !isPadded(bytes, at)
    ) { ${emitPresent(slot, i)} } else ${any}
    at = end;`
}

/** Source for the case of one key, in a chain of them. */
const emitMember = (key: string, value: string): string => {
  const { length, test } = emitKey(key)
  return `if (${test}) {
    at += ${length};
    if (bytes[at] === 0x3a && bytes[at + 1] > 0x20) at++; else if ((at = colonEnd(bytes, at)) < 0) break rows;
    ${value}
  } else`
}

/** `others` are keys of no field, which are expected too. */
const emitObject = (
  slots: ReadonlyArray<Slot>,
  keys: ReadonlyArray<string>,
  others: ReadonlyArray<string>,
  spelling: Spelling
): string => {
  const members = [
    ...slots.map((slot, i) => emitMember(keys[i], `${emitValue(slot, i, spelling)} seen${i} = true;`)),
    ...others.map((key) => emitMember(key, `if (!${FIND_END}) break rows; at = end;`))
  ]
  return `const { colonEnd, isPadded, skipSpace, textEnd, valueEnd } = cursor;
    let ${slots.map((_, i) => `seen${i} = false`).join(", ")};
    if (bytes[at] !== 0x7b) break;
    do {
      if (bytes[++at] !== ${QUOTE}) at = skipSpace(bytes, at);
      ${members.join(" ")} if ((at = cursor.otherEnd(bytes, view, at)) < 0) break rows;
      if (bytes[at] <= 0x20) at = skipSpace(bytes, at);
    } while (bytes[at] === 0x2c);
    if (bytes[at++] !== 0x7d) break;
    ${slots.map((_, i) => `if (!seen${i} && !store${i}.offer(row, fields[${i}].read(undefined))) break;`).join("\n")}`
}

/** The reader of usual lines, if the Schema can have one. */
export const quickJson = <A>(general: General<A>, progress: Progress<A>): Quick | undefined => {
  const { ast, finder, first, parse, rows, spelling } = general
  if (!hasQuickReader(rows, progress.options)) return undefined
  const names = rows.fields.map(({ name }) => name)
  const only = (key: string): number => finder.resembled(key).length === 1 ? finder.resembled(key)[0] : -1
  const keys = names.map((name, i) =>
    Object.hasOwn(first, name) ? name : Object.keys(first).find((key) => only(key) === i) ?? name
  )
  const matters = (key: string): boolean => names.includes(key) || finder.resembled(key).length > 0
  const others = Object.keys(first).filter((key) => key.length <= LONGEST_OTHER && !matters(key)).slice(0, MOST_OTHERS)
  const collector = new ColumnCollector(ast, rows, (i) => parserOf(rows.fields[i], parse), progress.options)
  return quickReader(
    collector,
    rows,
    {
      cursor: new MemberCursor(matters),
      helpers: PLAIN_END,
      source: emitObject(collector.slots, keys, others, spelling)
    },
    spelling,
    progress
  )
}
