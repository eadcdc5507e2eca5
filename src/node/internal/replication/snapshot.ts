/**
 * The tables' rows as of one position in the log. Making a slot gives a transaction exactly the view in which every
 * commit before that position has happened and none after it, so changes from there on leave no gap and no overlap.
 */
import * as Effect from "effect/Effect"
import { DecodeError } from "../../../DataflowError.ts"
import type { ConnectorError } from "../../../internal/io/connector/index.ts"
import { quote } from "../../../internal/io/sql/index.ts"
import type { Catalog, Family } from "./catalog.ts"
import { cellAt } from "./cells.ts"
import type { Walsender } from "./client.ts"
import type { Feed } from "./feed.ts"
import { cellNames, type Cells, type Leaf } from "./leaf.ts"
import { parsePosition } from "./slot.ts"

const ESCAPES: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v", "\\": "\\" }
const [TAB, NEWLINE, BACKSLASH] = [9, 10, 92]

const garbled = (reason: string, offset: number): never => {
  throw new DecodeError({ reason: `a row of the snapshot ${reason}`, offset })
}

/** COPY reads octal and hexadecimal escapes too, but it never writes them. */
const unescape = (cell: string, offset: number): string | null =>
  cell === "\\N"
    ? null
    : cell.replace(/\\(.?)/gs, (_, letter: string) => ESCAPES[letter] ?? garbled("has an unknown escape", offset))

/** A line of COPY's text. Each cell is a string of its own, since a slice would keep the whole line alive. */
const splitLine = (line: Buffer, count: number): Cells => {
  if (line[line.length - 1] !== NEWLINE) garbled("is cut short", line.length)
  const cells: Cells = []
  for (let from = 0, at = 0, isEscaped = false; at < line.length; at++) {
    if (line[at] === BACKSLASH) isEscaped = true
    if (line[at] !== TAB && line[at] !== NEWLINE) continue
    if (line[at] === NEWLINE && at < line.length - 1) garbled("has several lines", at)
    cells.push(isEscaped ? unescape(line.toString("utf8", from, at), from) : cellAt(line, from, at))
    from = at + 1
    isEscaped = false
  }
  return cells.length === count ? cells : garbled(`has ${cells.length} cells instead of ${count}`, line.length)
}

/** Makes a temporary slot, and leaves the connection in its snapshot. Gives the position. */
export const beginSnapshot = Effect.fnUntraced(function*(
  walsender: Walsender,
  slot: string
): Effect.fn.Return<number, ConnectorError> {
  yield* walsender.command("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ")
  const notice = Effect.logInfo(`The slot "${slot}" waits for transactions that were open when it was asked for`)
  const [{ consistent_point }] = yield* Effect.raceFirst(
    walsender.command<{ consistent_point: string }>(
      `CREATE_REPLICATION_SLOT ${quote(slot)} TEMPORARY LOGICAL pgoutput USE_SNAPSHOT`
    ),
    Effect.andThen(Effect.delay(notice, "10 seconds"), Effect.never)
  )
  return parsePosition(consistent_point)
})

/**
 * Gives whether the snapshot can see the rows. It would find a table empty that has been truncated or rewritten since,
 * and the locks that prevent this can only be taken once the slot is made.
 */
export const lockTables = Effect.fnUntraced(function*(
  walsender: Walsender,
  { families }: Catalog
): Effect.fn.Return<boolean, ConnectorError> {
  yield* walsender.command(`LOCK ${families.map(({ root }) => root.name).join(", ")} IN ACCESS SHARE MODE`)
  const oids = families.flatMap(({ leaves }) => leaves.map(({ oid }) => oid)).join(",")
  const rewritten = yield* walsender.command(
    `SELECT oid FROM pg_class WHERE oid = ANY('{${oids}}'::oid[]) AND relfilenode <> pg_relation_filenode(oid)`
  )
  return rewritten.length === 0
})

/** It reads through the root, since a right to that does not extend to its partitions. */
export const copyTable = (
  walsender: Walsender,
  family: Family,
  leaves: ReadonlyArray<Leaf>,
  feed: Feed
): Effect.Effect<void, ConnectorError> => {
  const byOid = new Map(leaves.map((leaf) => [leaf.oid, leaf]))
  const columns = [...cellNames(family).map(quote), "tableoid"]
  return walsender.copy(`COPY (SELECT ${columns.join(", ")} FROM ${family.root.name}) TO STDOUT`, (line) => {
    const after = splitLine(line, columns.length)
    const oid = after.pop()
    // An oid of ten digits is left as text.
    const isOid = typeof oid === "number" ? oid > 0 : /^[1-9]\d*$/.test(oid ?? "")
    if (!isOid) garbled("does not end with its table's oid", line.length)
    const leaf = byOid.get(Number(oid))
    if (leaf === undefined) feed.abandon(`${family.table.target} has a new partition`)
    else feed.push({ _tag: "Change", leaf, before: undefined, after, isUpdate: false, bytes: line.length })
  })
}
