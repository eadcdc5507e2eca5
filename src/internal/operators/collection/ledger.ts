/** What an operator knows of each key where times are totally ordered, and the changes that a time makes to its output. */
import type * as Schema from "effect/Schema"
import type * as Operator from "../../../Operator.ts"
import type { Comparer } from "../../value/index.ts"
import { type AnySchema, type AnyUpdate, consolidateList, type Grouping } from "./update.ts"

/** An update, or any other pair whose first element decides its group. */
export type Pair = readonly [unknown, unknown]

/** The present state of each group, by its id. `S` is that of one group as version 1 checkpoints have it. */
export interface Ledger<I, S> {
  /** A new group is empty. */
  readonly groups: Pick<Operator.Table<unknown, unknown>, "add" | "addAll" | "keyAt">
  /** How many entries it holds. */
  readonly size: number
  add(groups: Int32Array, inputs: ReadonlyArray<I>): void
  /** The group's share of the output. */
  rows(group: number): ReadonlyArray<AnyUpdate>
  /** Forgets the group if it is empty. */
  release(group: number): void
  mergePartial(group: number, state: S): void
  reset(group: number): void
}

export const noRows: ReadonlyArray<AnyUpdate> = []

export interface LedgerOptions<I, S> extends Operator.Identity {
  readonly grouping: Grouping
  readonly output: AnySchema
  /** The output's container, if that is pinned. */
  readonly container?: Operator.OutputFormat<AnyUpdate>["container"]
  readonly formerState: Schema.Schema<S>
  /** Declares the ledger's state, under this identity. */
  readonly ledger: (context: Operator.Context<unknown>, identity: Operator.Identity) => Ledger<I, S>
}

/** A group that has changed since its rows were last sent, with those rows. */
export interface Touch {
  readonly key: unknown
  /** The open time. With none, the change is sent at whichever time is next complete. */
  readonly time: unknown
  readonly before: ReadonlyArray<AnyUpdate>
}

const difference = (
  after: ReadonlyArray<AnyUpdate>,
  before: ReadonlyArray<AnyUpdate>,
  order: Comparer
): ReadonlyArray<AnyUpdate> =>
  consolidateList(
    after.length === 1 && before.length === 1 ? [after[0], negated(before[0])] : after.concat(before.map(negated)),
    order
  )

const negated = (update: AnyUpdate): AnyUpdate => [update[0], -update[1]]

/** The groups that the open time has touched. */
export class Touched<I> {
  private readonly ledger: Ledger<I, unknown>
  private readonly order: Comparer
  private readonly state: Operator.Batches<Touch>
  /** Only ever added to, and replaced when all are sent, since a checkpoint may still be reading them. */
  private touches: Array<Touch> = []
  private readonly groups: Array<number> = []
  private readonly held: Array<Operator.HeldRows> = []
  private heldCount: number = 0
  private readonly isTouched: Array<boolean> = []

  constructor(ledger: Ledger<I, unknown>, order: Comparer, state: Operator.Batches<Touch>) {
    this.ledger = ledger
    this.order = order
    this.state = state
  }

  /** Must come before the groups change. */
  touch(groups: Int32Array, length: number, time: unknown): void {
    const { isTouched, ledger } = this
    for (let i = 0; i < length; i++) {
      const group = groups[i]
      if (group < isTouched.length && isTouched[group]) continue
      this.add(group, { key: ledger.groups.keyAt(group), time, before: ledger.rows(group) })
    }
    this.hold()
  }

  /** Follow it with `hold`. */
  add(group: number, touch: Touch): void {
    const { isTouched } = this
    while (isTouched.length <= group) isTouched.push(false)
    isTouched[group] = true
    this.groups.push(group)
    this.touches.push(touch)
  }

  /** Makes the latest touches part of the state. */
  hold(): void {
    const { heldCount: from, touches } = this
    if (from === touches.length) return
    this.held.push(this.state.add({ length: touches.length - from, rowAt: (row) => touches[from + row] }))
    this.heldCount = touches.length
  }

  /** Sends the changes of some groups, up to about this many updates. True once none is left. */
  send(session: Operator.Session<AnyUpdate, unknown>, most: number): boolean {
    const { groups, held, ledger, touches } = this
    for (let left = most; groups.length > 0; left--) {
      if (left <= 0) return false
      const group = groups.pop()!
      const { before } = touches[groups.length]
      const changes = difference(ledger.rows(group), before, this.order)
      for (let i = 0; i < changes.length; i++) session.give(changes[i])
      left -= changes.length
      this.isTouched[group] = false
      ledger.release(group)
    }
    while (held.length > 0) held.pop()!.drop()
    this.touches = []
    this.heldCount = 0
    return true
  }
}
