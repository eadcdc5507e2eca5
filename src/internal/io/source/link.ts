/** What a source's two operators share on one worker. The reader has no inputs, so it hears of the others through the gate. */
import type { Context } from "../../../Operator.ts"
import type { Allocator } from "../../container/index.ts"
import type { Deal } from "./dealer.ts"
import type { Mark, Timing } from "./delivery.ts"
import { Status } from "./status.ts"

export class Link {
  /** `undefined` for all. It is known once every operator has been built, and so before a partition is opened. */
  fieldsRead: ReadonlySet<string> | undefined = undefined
  /** The reader's, whose chunks the gate releases. */
  allocator: Allocator | null = null
  /** The latest of each worker that has been heard from. This worker's own is the last that has passed its gate. */
  readonly marks: Array<Mark | undefined>
  readonly status: Status
  onMark: () => void = () => {}
  onDeal: (deal: Deal) => void = () => {}

  constructor(context: Context<number>) {
    this.marks = Array.from({ length: context.peers }, () => undefined)
    this.status = new Status(context)
  }
}

/** A source's two operators share its `timing`, and no other source has the same one. */
export const linkOf = (context: Context<number>, timing: Timing): Link => context.local(timing, () => new Link(context))
