/** The row that a keyless aggregation has while it has no records. */
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import * as Operator from "../../../Operator.ts"
import { consolidate } from "./linear.ts"
import { type AnyCollection, formatOf, recordSchema } from "./update.ts"

/**
 * Adds `row()` for whenever `self`, which has one record at most, has none. It first appears at the initial time, or with
 * the first update if that is earlier.
 */
export const orElse = (self: AnyCollection, name: string, row: () => unknown): AnyCollection => {
  const updates = Operator.unary(
    self,
    { name: `${name} (empty row)`, contract: Exchange.gather, output: formatOf(recordSchema(self)) },
    ({ context, input, output }) => {
      const { timestamp } = context
      const { frontier } = input
      const nothing = row()
      let unsent = context.worker === 0 ? output.initial() : undefined
      const forget = (): void => {
        unsent?.drop()
        unsent = undefined
      }
      const send = (permit: Operator.Permit<unknown>): void => {
        output.session(permit).give([nothing, 1])
        forget()
      }
      context.state({
        name: "sent",
        schema: Schema.Null,
        placement: "everywhere",
        save: () => context.worker === 0 && unsent === undefined ? [null] : [],
        restore: (sent) => sent.forEach(forget)
      })
      return () => {
        input.forEach((message) => {
          if (unsent !== undefined) send(timestamp.lessEqual(message.time, unsent.time) ? message : unsent)
          const session = output.session(message)
          for (const update of message.records) session.giveAll([update, [nothing, -update[1]]])
        })
        if (unsent !== undefined && frontier.hasPassed(unsent.time)) send(unsent)
      }
    }
  )
  return consolidate(updates, { name: `${name} (rows)` })
}
