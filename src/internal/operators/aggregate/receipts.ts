/**
 * Backpressure between two stages that share a table.
 *
 * The first stage adds records to the table instead of sending them, so it uses up no credit. It therefore sends a
 * receipt that counts for as many records, which the second stage reads only when it has nothing left to emit. Receipts go
 * to every worker: one that is held up holds the frontier, and the others must not go on opening windows meanwhile.
 */
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import type * as Operator from "../../../Operator.ts"
import type * as Wire from "../../../Wire.ts"

/** A receipt is a container of its own: a number of records. */
export const receiptFormat: Operator.OutputFormat<null, number> = {
  schema: Schema.Null,
  container: () => ({
    name: "receipts",
    isSignal: true,
    count: (receipt) => receipt,
    encode: (receipt: number, writer: Wire.Writer) => writer.u32(receipt),
    decode: (reader: Wire.Reader) => reader.u32()
  })
}

export const receiptContract: Exchange.Contract<unknown> = Exchange.broadcast

/** What a message counts for besides its records, since each may open a window or a time. */
const perMessage = 8

/** Gives the function to call for each message that is added to the table. It sends one receipt for each batch's worth. */
export const acknowledger = <T>(
  { batchSize }: Operator.Context<T>,
  receipts: Operator.Output<null, T, number>
): (message: Operator.Message<unknown, T, unknown>) => void => {
  let owed = 0
  return (message) => {
    if ((owed += message.count + perMessage) < batchSize) return
    receipts.session(message).giveContainer(owed)
    owed = 0
  }
}

/** Gives the first stage its credit back. */
export const readReceipts = <T>(receipts: Operator.Input<null, T, number>): void => {
  while (receipts.next() !== undefined);
}
