import { Effect } from "effect"
import type { Family } from "effect-dataflow/node/internal/replication/catalog"
import type { Walsender } from "effect-dataflow/node/internal/replication/client"
import type { Event, Feed } from "effect-dataflow/node/internal/replication/feed"
import type { Cells, Leaf } from "effect-dataflow/node/internal/replication/leaf"
import { copyTable } from "effect-dataflow/node/internal/replication/snapshot"

const columns = ["a", "b", "c"]
const family = { columns: columns.map((name) => ({ name })), leaves: [], root: {}, table: {} } as unknown as Family

/** The row that a snapshot takes from a line, for a table of three columns whose oid is 7, or none if that is another. */
export const copyLine = (line: Buffer): Cells | undefined => {
  let [row, receive]: [Cells | undefined, Parameters<Walsender["copy"]>[1]] = [undefined, () => {}]
  const walsender: Pick<Walsender, "copy"> = { copy: (_, given) => Effect.sync(() => void (receive = given)) }
  const feed = { push: (event: Event) => row = event._tag === "Change" ? event.after : row, abandon: () => {} }
  Effect.runSync(
    copyTable(walsender as Walsender, family, [{ oid: 7, columns } as unknown as Leaf], feed as unknown as Feed)
  )
  receive(line)
  return row
}
