import { Bits } from "../../state/index.ts"

/** The ids that have changed since the last early results. One that is removed may stay: its next entry is new anyway. */
export class Changes {
  private readonly noted: Bits = new Bits()
  private ids: Array<number> = []

  get isEmpty(): boolean {
    return this.ids.length === 0
  }

  note(id: number): void {
    if (this.noted.has(id)) return
    this.noted.add(id)
    this.ids.push(id)
  }

  noteAll(ids: Int32Array, length: number): void {
    for (let i = 0; i < length; i++) this.note(ids[i])
  }

  take(): ReadonlyArray<number> {
    const { ids } = this
    this.ids = []
    for (const id of ids) this.noted.delete(id)
    return ids
  }
}
