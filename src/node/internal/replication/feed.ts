/** What passes from the connection to the operator, in the order of the log. It is bounded by pausing the socket. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { Fifo } from "../../../internal/engine/runtime/index.ts"
import type { KnownTypes } from "./catalog.ts"
import type { Walsender } from "./client.ts"
import type { Cells, Leaf } from "./leaf.ts"

/** An insert has no `before`, and a delete no `after`. An update has `before` if its key changed or the identity is full. */
export interface Change {
  readonly _tag: "Change"
  readonly leaf: Leaf
  readonly before: Cells | undefined
  readonly after: Cells | undefined
  readonly isUpdate: boolean
  readonly bytes: number
}

export type Event =
  | Change
  | { readonly _tag: "Truncate"; readonly leaves: ReadonlyArray<Leaf> }
  /** All rows go, and those of a snapshot follow. */
  | { readonly _tag: "Snapshot"; readonly server: string; readonly types: KnownTypes }
  /** Every transaction up to `position` is whole. With `catalog`, the version that a snapshot was taken under. */
  | { readonly _tag: "Commit"; readonly position: number; readonly catalog?: string }
  /** What follows must wait until the catalog has been looked at again. */
  | { readonly _tag: "Hold"; released: boolean }

const MOST_BYTES = 2 ** 18
/** What an event counts for beside its data. */
const EVENT_BYTES = 32

const bytesOf = (event: Event): number => EVENT_BYTES + (event._tag === "Change" ? event.bytes : 0)

/** The events of one connection. */
export class Feed {
  /** How many `Commit`s are waiting. */
  commits: number = 0
  isPaused: boolean = false
  private events: Fifo<Event> = new Fifo()
  private bytes: number = 0
  private isAbandoned: boolean = false
  private readonly reason: Deferred.Deferred<string> = Deferred.makeUnsafe()
  private readonly socket: Pick<Walsender, "pause" | "resume">
  private readonly reader: { activate(): void }

  constructor(socket: Feed["socket"], reader: Feed["reader"]) {
    this.socket = socket
    this.reader = reader
  }

  /** Why the feed was abandoned, once it has been. */
  get abandoned(): Effect.Effect<string> {
    return Deferred.await(this.reason)
  }

  /** Waits until the operator has applied every event so far. */
  get applied(): Effect.Effect<void> {
    return Effect.suspend(() => this.events.size === 0 ? Effect.void : Effect.delay(this.applied, "5 millis"))
  }

  push(event: Event): void {
    if (this.isAbandoned) return
    if (this.events.size === 0) this.reader.activate()
    this.events.push(event)
    if (event._tag === "Commit") this.commits++
    if ((this.bytes += bytesOf(event)) < MOST_BYTES || this.isPaused) return
    this.isPaused = true
    this.socket.pause()
  }

  /** Adds a `Hold`, and gives the function that releases it. */
  hold(): () => void {
    const event: Event = { _tag: "Hold", released: false }
    this.push(event)
    return () => {
      event.released = true
      this.reader.activate()
    }
  }

  first(): Event | undefined {
    return this.events.size === 0 ? undefined : this.events.at(0)
  }

  shift(): void {
    const event = this.events.shift()!
    if (event._tag === "Commit") this.commits--
    if ((this.bytes -= bytesOf(event)) > MOST_BYTES / 2 || !this.isPaused) return
    this.isPaused = false
    this.socket.resume()
  }

  /** The log does not explain the rows, so nothing more of it is used, and only a new snapshot will do. */
  abandon(reason: string): void {
    this.isAbandoned = true
    this.events = new Fifo()
    Deferred.doneUnsafe(this.reason, Effect.succeed(reason))
  }
}
