import type * as Wire from "../../Wire.ts"
import type { Declared, SegmentReference, Stored } from "../engine/runtime/index.ts"
import { EncodedEntries, type Format, type Site, type Wrote } from "./entries.ts"
import { SegmentLog, type Units } from "./segmentLog.ts"

/** Where a state is declared. */
export interface Owner extends Site {
  readonly declared: Declared
}

/** A state that tells a log which of its units change. A run without checkpoints has no log, and pays nothing. */
export abstract class Tracked extends EncodedEntries implements Stored, Units {
  log: SegmentLog | undefined

  constructor(format: Format, owner: Owner) {
    super(format, owner)
    this.log = new SegmentLog(this, owner.declared)
  }

  abstract write(unit: number, writer: Wire.Writer, wrote: Wrote): void

  stopTracking(): void {
    this.log = undefined
  }

  cut(): void {
    this.log!.cut()
  }

  abandonCut(): void {
    this.log!.abandonCut()
  }

  work(bytes: number): boolean {
    return this.log!.work(bytes)
  }

  take(id: number): Uint8Array | undefined {
    return this.log!.take(id)
  }

  references(): Array<SegmentReference> {
    return this.log!.references()
  }
}
