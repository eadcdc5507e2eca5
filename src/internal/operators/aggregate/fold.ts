/** The table of any aggregate whose state is an ordinary value. */
import { footprint } from "../../state/index.ts"
import { notInvertible } from "./cells.ts"
import type { Batch, Table } from "./types.ts"

/** Each step may change the state that it is given first, and returns the state to keep. */
export interface Fold<S, B, P> {
  initial(): S
  /** Adds record `i` `weight` times. The weight is not zero, and is negative only if `invertible`. */
  add(state: S, batch: Batch, i: number, weight: number): S
  readonly invertible: boolean
  partial(state: S): P
  merge(state: S, partial: P): S
  result(state: S): B
  /** For a state that is not plain data. */
  bytes?(state: S): number
}

const empty = Symbol("empty")

export class FoldTable<S, B, P> implements Table<B, P> {
  private readonly fold: Fold<S, B, P>
  private states: Array<S | typeof empty> = []

  constructor(fold: Fold<S, B, P>) {
    this.fold = fold
  }

  reserve(limit: number): void {
    while (this.states.length < limit) this.states.push(empty)
  }

  add(groups: Int32Array, batch: Batch, length: number): void {
    for (let i = 0; i < length; i++) this.states[groups[i]] = this.fold.add(this.state(groups[i]), batch, i, 1)
  }

  addTo(group: number, batch: Batch, length: number): void {
    let state = this.state(group)
    for (let i = 0; i < length; i++) state = this.fold.add(state, batch, i, 1)
    this.states[group] = state
  }

  addWeighted(groups: Int32Array, batch: Batch, weights: ArrayLike<number>, length: number): void {
    for (let i = 0; i < length; i++) {
      if (weights[i] < 0 && !this.fold.invertible) throw notInvertible()
      if (weights[i] !== 0) this.states[groups[i]] = this.fold.add(this.state(groups[i]), batch, i, weights[i])
    }
  }

  merge(group: number, source: FoldTable<S, B, P>, sourceGroup: number): void {
    if (source.states[sourceGroup] !== empty) this.mergePartial(group, source.partial(sourceGroup))
  }

  partial(group: number): P {
    return this.fold.partial(this.state(group))
  }

  mergePartial(group: number, partial: P): void {
    this.states[group] = this.fold.merge(this.state(group), partial)
  }

  result(group: number): B {
    return this.fold.result(this.state(group))
  }

  bytesAt(group: number): number {
    const state = this.states[group]
    return state === empty ? 8 : this.fold.bytes?.(state) ?? footprint(state)
  }

  reset(group: number): void {
    this.states[group] = empty
  }

  clear(): void {
    this.states = []
  }

  private state(group: number): S {
    const state = this.states[group]
    return state === empty ? this.fold.initial() : state
  }
}
