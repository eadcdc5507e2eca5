/** One worker's side of checkpoints: it restores its operators' states, cuts them, and hands over their segments. */
import * as Effect from "effect/Effect"
import {
  type Declaration,
  type Instance,
  type Operator,
  outlastsRun,
  type OwnState,
  type Restoring,
  type Saving,
  statesOf,
  type Stored
} from "../engine/runtime/index.ts"
import { nameOf } from "./upgrade.ts"

/** The work between two chances for the operators to run: about half a millisecond. */
const sliceBytes = 1 << 16

const messageOf = (cause: unknown): string => cause instanceof Error ? cause.message : String(cause)

export class Keeper {
  /** Empty unless the run is checkpointed. */
  states: ReadonlyArray<OwnState> = []
  private readonly instance: Instance
  private checkpointed: boolean = false
  /** The states of the last cut, and how many of them are encoded. */
  private captured: ReadonlyArray<OwnState> = []
  private encoded: number = 0
  /** The last cut is part of a checkpoint. */
  private confirmed: boolean = false
  private holding: boolean = false

  constructor(instance: Instance) {
    this.instance = instance
  }

  /** Makes this a checkpointed run, or says why it cannot be one. */
  declare(segmentBytes: number): Array<Declaration> | string {
    const states = statesOf(this.instance)
    if (typeof states === "string") return states
    this.states = states
    this.checkpointed = true
    for (const { declared } of this.instance.operators) {
      declared.segmentBytes = segmentBytes
      declared.onBacklog = () => this.hold(this.confirmed)
    }
    return states.map(({ declaration }) => declaration)
  }

  /** The number of entries that belong here, or why they cannot be restored. */
  restore(segment: Restoring): number | string {
    try {
      return this.states[segment.state].state.restore(segment)
    } catch (error) {
      return messageOf(error)
    }
  }

  /**
   * Every segment of these states has come. Gives the reason if an operator finds itself at odds with them. What a whole
   * state's `restore` throws fails its operator instead.
   */
  finishRestoring(indexes: ReadonlyArray<number>, finished: boolean): string | undefined {
    let subject = ""
    try {
      for (const { declaration, former, operator, state } of indexes.map((index) => this.states[index])) {
        subject = nameOf(declaration)
        if (former) state.finishRestoring()
        else this.attempt(operator, () => state.finishRestoring())
      }
      for (const { declared, node } of finished || this.instance.closed ? [] : this.instance.operators) {
        subject = `the operator "${node.name}"`
        for (const f of declared.onRestored) f()
      }
      return undefined
    } catch (error) {
      return `${subject} cannot be restored: ${messageOf(error)}`
    }
  }

  begin(): void {
    const { operators } = this.instance
    if (!this.checkpointed) {
      for (const state of operators.flatMap(({ declared }) => declared.stored)) state.stopTracking()
    }
    this.instance.start()
  }

  /**
   * Cuts in the very step that finds the worker at rest, since an operator's own fibers are not held. A run that has
   * finished keeps only the states of its sources and views.
   */
  capture(finished: boolean): true {
    this.each((state) => state.abandonCut())
    this.captured = this.states.filter(({ former, operator }) => !former && (!finished || outlastsRun(operator)))
    this.encoded = 0
    this.each((state) => state.cut())
    return true
  }

  /** No worker was held for the last cut, so it is captured now. */
  confirm(last: boolean): void {
    if (last) this.capture(true)
    this.confirmed = true
  }

  /** The operators are about to go on. A cut that was not confirmed will never be asked for. */
  proceed(): void {
    if (this.confirmed) return
    this.each((state) => state.abandonCut())
    this.captured = []
  }

  /** Encodes the cut in slices until a segment is full, which is then to be stored under this number. */
  save(id: number): Effect.Effect<Saving> {
    return Effect.suspend(() => {
      const { captured } = this
      for (const { state } of captured) {
        const bytes = (state as Stored).take(id)
        if (bytes === undefined) continue
        this.hold(false)
        return Effect.succeed({ _tag: "Segment", bytes })
      }
      if (this.encoded === captured.length || this.instance.closed) return Effect.succeed(this.done())
      const { operator, state } = captured[this.encoded]
      let more = false
      this.attempt(operator, () => more = (state as Stored).work(sliceBytes))
      if (more) return Effect.andThen(Effect.yieldNow, this.save(id))
      this.encoded++
      return this.save(id)
    })
  }

  private done(): Saving {
    const captured = new Set(this.captured)
    this.captured = []
    this.confirmed = false
    const states = this.states.map((own) => captured.has(own) ? (own.state as Stored).references() : [])
    return { _tag: "Done", states }
  }

  /** Held operators count as having a full reader. All are held, as several may share one state. */
  private hold(holding: boolean): void {
    if (this.holding === holding) return
    this.holding = holding
    for (const { slot } of this.instance.operators) {
      if (holding) slot.blocked++
      else slot.unblock()
    }
  }

  private each(f: (state: Stored) => void): void {
    for (const { operator, state } of this.captured) this.attempt(operator, () => f(state as Stored))
  }

  /** A throw fails the run, as one in the operator's logic does. */
  private attempt({ slot }: Operator, f: () => void): void {
    slot.time = undefined
    if (!this.instance.closed) this.instance.attempt(slot, f)
  }
}

export const keeperOf = (instance: Instance): Keeper => {
  if (!instance.locals.has(Keeper)) instance.locals.set(Keeper, new Keeper(instance))
  return instance.locals.get(Keeper) as Keeper
}
