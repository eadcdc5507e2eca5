/** Reads a slot with `pg`, as the library does, and does no more than make an object of each row. */
import pg from "pg"
import type { Shop } from "./shop.ts"

const PARSERS: Readonly<Record<number, (text: string) => unknown>> = { 23: Number }

const FULL_READ = 16_384

type Columns = ReadonlyArray<{ readonly name: string; readonly parse: (text: string) => unknown }>

const columnsIn = (message: Buffer): Columns => {
  let at = message.indexOf(0, message.indexOf(0, 30) + 1) + 4
  return Array.from({ length: message.readUInt16BE(at - 2) }, () => {
    const end = message.indexOf(0, at + 1)
    const name = message.toString("utf8", at + 1, end)
    at = end + 9
    return { name, parse: PARSERS[message.readUInt32BE(end + 1)] ?? String }
  })
}

/** No key changes here, so each message has one row. Like the view, it has no use for an order's time. */
const rowIn = (message: Buffer, columns: Columns): Record<string, unknown> => {
  const row: Record<string, unknown> = {}
  let at = 33
  for (const { name, parse } of columns) {
    if (message[at++] !== 0x74) continue
    const end = at + 4 + message.readUInt32BE(at)
    if (name !== "placed") row[name] = parse(message.toString("utf8", at + 4, end))
    at = end
  }
  return row
}

export const decodeOnly = async ({ address, client }: Shop, onRow: (row: Record<string, unknown>) => void) => {
  await client.query("CREATE PUBLICATION plain FOR TABLE customers, orders")
  const walsender = new pg.Client({ ...address, replication: "database" } as pg.ClientConfig)
  await walsender.connect()
  await walsender.query("CREATE_REPLICATION_SLOT plain TEMPORARY LOGICAL pgoutput NOEXPORT_SNAPSHOT")
  await walsender.query("SET wal_sender_timeout = 0")
  const tables = new Map<number, Columns>()
  walsender.connection.on("copyData", ({ chunk }: { chunk: Buffer }) => {
    const kind = chunk[0] === 0x77 ? String.fromCharCode(chunk[25]) : ""
    if (kind === "R") tables.set(chunk.readUInt32BE(26), columnsIn(chunk))
    if (kind === "I" || kind === "U" || kind === "D") onRow(rowIn(chunk, tables.get(chunk.readUInt32BE(26))!))
  })
  // A reader that keeps up is woken for each message, which costs it and the server more than decoding does.
  const { stream } = walsender.connection
  stream.on("data", ({ length }: Buffer) => {
    if (length >= FULL_READ) return
    stream.pause()
    setTimeout(() => stream.resume(), 1)
  })
  walsender.query("START_REPLICATION SLOT plain LOGICAL 0/0 (proto_version '1', publication_names 'plain')").catch(
    () => {}
  )
  return () => walsender.end()
}
