/** One side of a hand-written exchange, whatever carries its batches. */
import { setImmediate } from "node:timers/promises"
import { add, BATCH, type Row, share, type Total } from "./rows.ts"

/** Rows, the order to start, the end of the sender's rows, or the second worker's total. */
export type Message = Array<Row> | "start" | "end" | Total

export const side = (rows: number, worker: number, send: (message: Message) => void) => {
  const batches = [...share(rows, worker)]
  let total: Total = { rows: 0, price: 0 }
  let ends = 0
  let finish: (totals: Array<Total>) => void = () => {}
  let theirs: Total | undefined

  // Both this side's rows and the other's must end, and worker 0 waits for the other's total too.
  const end = () => {
    if (++ends < 3 - worker) return
    if (theirs === undefined) send(total)
    else finish([total, theirs])
    total = { rows: 0, price: 0 }
    ends = 0
  }
  const route = async () => {
    let outgoing: Array<Row> = []
    for (const [i, batch] of batches.entries()) {
      const kept: Array<Row> = []
      for (const row of batch) {
        if (row.user % 2 === worker) kept.push(row)
        else if (outgoing.push(row) === BATCH) {
          send(outgoing)
          outgoing = []
        }
      }
      add(total, kept)
      if (i % 16 === 15) await setImmediate()
    }
    send(outgoing)
    send("end")
    end()
  }
  return {
    receive: (message: Message) => {
      if (Array.isArray(message)) return add(total, message)
      if (message === "start") return void route()
      if (message !== "end") theirs = message
      end()
    },
    run: () =>
      new Promise<Array<Total>>((resolve) => {
        finish = resolve
        send("start")
        void route()
      })
  }
}
