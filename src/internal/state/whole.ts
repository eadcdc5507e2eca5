/** State that the operator keeps in its own way. Nothing says what has changed, so each cut encodes all of it at once. */
import type * as Wire from "../../Wire.ts"
import type { Restoring } from "../engine/runtime/index.ts"
import { formatOf, type Wrote } from "./entries.ts"
import { type Owner, Tracked } from "./tracked.ts"
import type { FormerState, State } from "./types.ts"

export class WholeState<S> extends Tracked {
  private readonly state: FormerState<S> & Partial<State<S>>
  private restored: Array<S> = []
  /** For a state that is everywhere: by its bytes, how many copies of an entry each worker had. */
  private readonly copies: Map<string, Array<number>> = new Map()
  /** During a cut. */
  private entry: S | undefined = undefined
  private count: number = 0

  constructor(state: FormerState<S>, owner: Owner) {
    super(formatOf("state", state, state.schema), owner)
    this.state = state
  }

  write(_: number, writer: Wire.Writer, wrote: Wrote): void {
    this.writeEntry(writer, [this.entry], wrote)
  }

  override cut(): void {
    const log = this.log!
    while (this.count > 0) log.remove(--this.count)
    log.cut()
    for (this.entry of this.state.save!()) log.writeNow(this.count++)
    this.entry = undefined
  }

  restore(segment: Restoring): number {
    const everywhere = this.format.placement === "everywhere"
    return this.readEntries(segment, ([entry], _, encoded) => {
      if (!everywhere || this.isAnotherCopy(encoded().join(), segment.origin)) this.restored.push(entry as S)
    })
  }

  override finishRestoring(): void {
    const entries = this.restored
    this.restored = []
    this.copies.clear()
    this.state.restore(entries)
  }

  /** An entry is restored as many times as the worker with the most copies had it, so that replicas count once. */
  private isAnotherCopy(encoded: string, origin: number): boolean {
    const counts = this.copies.get(encoded) ?? this.copies.set(encoded, []).get(encoded)!
    const most = counts.reduce((a, b) => Math.max(a, b), 0)
    return (counts[origin] = (counts[origin] ?? 0) + 1) > most
  }
}
