/** Keeps a record unless an earlier one of its key still hides it. */
import * as Schema from "effect/Schema"
import type * as Operator from "../../../Operator.ts"
import type { Emit, KeyedRecord } from "../record/index.ts"
import type { KeyedLogic } from "./inOrder.ts"
import { scheduleFields } from "./timers.ts"

export class Deduplicator implements KeyedLogic {
  emit: Emit = () => {}
  ended: boolean = false
  private readonly within: number
  /** The time until which each key's records are hidden. */
  private readonly hidden: Operator.Table<unknown, number>
  private readonly due: Operator.OrderedIndex<number>

  constructor(
    context: Operator.Context<number>,
    key: Schema.Schema<unknown>,
    meaning: Readonly<Record<string, string>>,
    within: number
  ) {
    const hidden = context.table({ name: "hidden", meaning, key, value: Schema.Number, merge: Math.max })
    this.within = within
    this.hidden = hidden
    this.due = context.orderedIndex()
    context.formerState({
      name: "cells",
      schema: Schema.Struct({ key, state: Schema.Boolean, ...scheduleFields }),
      placement: { key: "key" },
      restore: (cells) => {
        for (const { key, timers: [until = Infinity] } of cells) {
          const known = hidden.find(key)
          hidden.set(hidden.add(key), known < 0 ? until : Math.max(until, hidden.get(known)))
        }
      }
    })
    context.onRestored(() => hidden.ids().forEach((id) => this.schedule(id, hidden.get(id))))
  }

  isDue(time: number): boolean {
    return this.due.size > 0 && this.due.earliest <= time
  }

  fire(): void {
    this.hidden.remove(this.due.shift())
  }

  apply({ key, record, time }: KeyedRecord): void {
    if (this.hidden.find(key) >= 0) return
    const id = this.hidden.add(key)
    this.hidden.set(id, time + this.within)
    this.schedule(id, time + this.within)
    this.emit(time, record)
  }

  private schedule(id: number, until: number): void {
    if (until < Infinity) this.due.insert(until, id)
  }
}
