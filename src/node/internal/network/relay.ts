/**
 * The main module of a process's network thread. It owns the sockets and runs none of the user's code, so heartbeats
 * go on however busy the workers are. To a worker, a remote peer is one more pair of rings, whose far end is here.
 *
 * The first failure is final: it is passed to every other process in a farewell, and to the main thread.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Scope from "effect/Scope"
import type * as Socket from "effect/socket/Socket"
import type { PeerError } from "../../../DataflowError.ts"
import {
  type Endpoints,
  fromFailure,
  obey,
  openLinks,
  type RingLink,
  type Supervisor,
  type SupervisorPort,
  toFailure
} from "../../../internal/driver/thread/index.ts"
import type { Channel, ConnectionError } from "./channel.ts"
import { carry, farewellFrame } from "./connection.ts"
import { compare, type Hello } from "./handshake.ts"
import { blame, type Settings } from "./settings.ts"
import { accept, dial, listen } from "./sockets.ts"

export interface Assignment {
  readonly settings: Settings
  /** For each local worker, the far ends of its links to remote ones. */
  readonly endpoints: ReadonlyArray<Endpoints>
}

/** Strangers beyond this many at once are turned away unheard. */
const MAX_HANDSHAKES = 256
/** How long peers get to take our last frames. */
const LINGER_MILLIS = 2_000

class Relay {
  private readonly settings: Settings
  private readonly supervisor: Supervisor
  private readonly links: ReadonlyArray<ReadonlyArray<RingLink | undefined>>
  private readonly leaving: Deferred.Deferred<PeerError | undefined> = Deferred.makeUnsafe()
  /** The processes that have not connected yet, each with the last thing that went wrong. */
  private readonly missing: Map<number, string | undefined> = new Map()
  private readonly allClosed: Latch.Latch = Latch.makeUnsafe(true)
  private connections: number = 0
  private handshakes: number = 0

  constructor({ endpoints, settings }: Assignment, supervisor: Supervisor) {
    this.settings = settings
    this.supervisor = supervisor
    this.links = endpoints.map((row) => openLinks(row, Effect.never))
    for (let peer = 0; peer < settings.processes; peer++) {
      if (peer !== settings.process) this.missing.set(peer, undefined)
    }
  }

  run(serve: Effect.Effect<never, PeerError>): Effect.Effect<void> {
    if (this.missing.size === 0) this.supervisor.report({ _tag: "Ready" })
    const tasks: ReadonlyArray<Effect.Effect<void, PeerError>> = [
      ...this.links.flat().flatMap((link) => link === undefined ? [] : [link.sender]),
      ...Array.from({ length: this.settings.process }, (_, peer) => this.call(peer)),
      serve,
      Effect.delay(Effect.suspend(() => this.checkAttendance()), this.settings.startMillis)
    ]
    return Effect.forEach(tasks, (task) => Effect.forkChild(Effect.catch(task, (error) => this.fail(error)))).pipe(
      Effect.andThen(this.supervisor.stopped),
      Effect.flatMap((failure) => Deferred.succeed(this.leaving, failure && fromFailure(failure))),
      Effect.andThen(Effect.timeoutOption(this.allClosed.await, LINGER_MILLIS)),
      Effect.asVoid
    )
  }

  welcome(socket: Socket.Socket): Effect.Effect<void> {
    // Acquiring a socket and releasing it is how it is closed.
    if (this.handshakes >= MAX_HANDSHAKES) return Effect.ignore(Effect.scoped(socket.reader))
    this.handshakes++
    return accept(this.settings, socket).pipe(
      Effect.ensuring(Effect.sync(() => this.handshakes--)),
      Effect.flatMap(({ channel, hello }) => this.admit(channel, hello)),
      Effect.scoped,
      Effect.catch(({ reason }) => Effect.sync(() => this.noteRefusal(reason)))
    )
  }

  /** Nobody but an authentic process of this session can cause a failure here, and only while some are missing. */
  private admit(channel: Channel, hello: Hello): Effect.Effect<void, ConnectionError> {
    const { settings } = this
    const peer = hello.process
    const disagree = ({ final, reason }: ConnectionError): Effect.Effect<void> =>
      final && this.missing.size > 0 ? this.fail(blame(settings, peer, `cannot join: ${reason}`)) : Effect.void
    const turnAway = channel.write(farewellFrame(blame(settings, peer, "has joined already"))).pipe(
      Effect.andThen(channel.read((frames) => void frames.next(settings.maxFrameBytes))),
      Effect.timeoutOption(LINGER_MILLIS),
      Effect.asVoid
    )
    return compare(settings, hello).pipe(
      Effect.tapError(disagree),
      Effect.flatMap(() => peer > settings.process && this.missing.has(peer) ? this.attend(peer, channel) : turnAway)
    )
  }

  private call(peer: number): Effect.Effect<void, PeerError> {
    return dial(this.settings, peer, (reason) => this.missing.set(peer, reason)).pipe(
      Effect.flatMap((channel) => this.attend(peer, channel)),
      Effect.scoped
    )
  }

  private attend(peer: number, channel: Channel): Effect.Effect<void> {
    const { settings } = this
    this.missing.delete(peer)
    if (this.missing.size === 0) this.supervisor.report({ _tag: "Ready" })
    this.connections++
    this.allClosed.closeUnsafe()
    const links = this.links.map((row) =>
      row.slice(peer * settings.threads, (peer + 1) * settings.threads).filter((link) => link !== undefined)
    )
    return carry({ settings, peer, channel, links, leaving: Deferred.await(this.leaving) }, (error) => this.fail(error))
      .pipe(
        Effect.andThen(Effect.sync(() => --this.connections === 0 && this.allClosed.openUnsafe())),
        // Followers leave one by one after the leader's goodbye, and one may be gone before another has heard it.
        Effect.andThen(
          peer === 0 || settings.process === 0 ? this.fail(blame(settings, peer, "has left")) : Effect.void
        )
      )
  }

  /** The main thread hears of the failure only once it can poll all that came before. */
  private fail(error: PeerError): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (!Deferred.doneUnsafe(this.leaving, Effect.succeed(error))) return Effect.void
      return Effect.forEach(this.links[0], (link) => link?.flushed ?? Effect.void).pipe(
        Effect.timeoutOption(this.settings.silenceMillis),
        Effect.andThen(Effect.sync(() => this.supervisor.report({ _tag: "Failed", failure: toFailure(error) }))),
        Effect.forkDetach,
        Effect.asVoid
      )
    })
  }

  private noteRefusal(reason: string): void {
    for (const peer of this.missing.keys()) {
      if (peer > this.settings.process) this.missing.set(peer, `a connection was refused because ${reason}`)
    }
  }

  private checkAttendance(): Effect.Effect<void, PeerError> {
    for (const [peer, note] of this.missing) {
      const what = `did not connect within ${this.settings.startMillis} ms${note === undefined ? "" : `: ${note}`}`
      return Effect.fail(blame(this.settings, peer, what))
    }
    return Effect.void
  }
}

const relay = Effect.fnUntraced(function*({ endpoints, settings }: Assignment, supervisor: Supervisor) {
  // Closing a server waits for every connection, strangers' too. The thread's exit closes it without waiting.
  const server = yield* Scope.provide(listen(settings), Scope.makeUnsafe())
  const port = "port" in server.address ? server.address.port : settings.listen.port
  const ports = yield* Effect.raceFirst(supervisor.announce(port), supervisor.dismissed)
  const addresses = settings.addresses.map(({ host }, process) => ({ host, port: ports[process] }))
  const self = new Relay({ endpoints, settings: { ...settings, addresses } }, supervisor)
  yield* self.run(Effect.mapError(
    server.run((socket) => self.welcome(socket)),
    (error) => blame(settings, settings.process, `stopped listening: ${error.message}`)
  ))
})

export const main = (assignment: Assignment, port: SupervisorPort): void =>
  obey(assignment.settings.process * assignment.settings.threads, port, (supervisor) => relay(assignment, supervisor))
