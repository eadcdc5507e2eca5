/** Holds records until another stream ticks. */
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import type { AnyStream, Capability, Input, Message, Output, Session } from "../../engine/graph/index.ts"
import type { Batches, Context, Rows } from "../../state/index.ts"
import { binary, unary } from "./builder.ts"
import { type Notificator, notificator } from "./notificator.ts"
import type { Named } from "./record.ts"
import { atOwnTimes, retimed, type Timed } from "./time.ts"
import { pausable, type Work } from "./work.ts"

type Time = unknown

/** Sends a batch that has waited, and lets go of it. */
type Send = (session: Session<unknown, unknown>) => void

/** What one time has had. */
interface Arrived {
  readonly batches: Array<Send>
  ticks: boolean
}

/** The batches of a complete time, which wait for a tick. */
interface Ready {
  readonly capability: Capability<Time>
  readonly batches: ReadonlyArray<Send>
}

interface Ports {
  readonly context: Context<Time>
  readonly left: Input<unknown, Time, unknown>
  readonly right: Input<unknown, Time, unknown>
  readonly output: Output<unknown, Time, unknown>
}

class Reclock {
  private readonly ports: Ports
  private readonly held: Batches<Timed<unknown, Time>>
  private readonly incomplete: Notificator<Time, Arrived>
  private ready: Array<Ready> = []
  /** How many of the incomplete times have a tick. */
  private ticks: number = 0
  /** No tick is to come, so there is no need to wait for a time to be complete. */
  private hasStopped: boolean = false

  constructor(schema: Schema.Schema<unknown> | undefined, ports: Ports) {
    const { context, left, output, right } = ports
    const time = context.timestamp.schema
    this.ports = ports
    const frontiers = [left.frontier, right.frontier]
    const frontier = { hasPassed: (time: Time) => this.hasStopped || frontiers.every((one) => one.hasPassed(time)) }
    this.incomplete = notificator(context, [{ frontier }], output, (): Arrived => ({ batches: [], ticks: false }))
    this.held = context.batches({
      name: "batches",
      schema: schema && Schema.Struct({ time, record: schema }),
      placement: "anywhere",
      restore: (rows) => this.restore(rows)
    })
    if (schema === undefined) return
    context.formerState({
      name: "batches",
      schema: Schema.Struct({ time, records: Schema.Array(schema) }),
      placement: "anywhere",
      restore: (entries) =>
        this.restore(entries.flatMap(({ records, time }) => records.map((record) => ({ time, record }))))
    })
    context.state({
      name: "ticks",
      schema: time,
      placement: "everywhere",
      save: () => Array.from(this.incomplete.entries()).flatMap(([time, { ticks }]) => ticks ? [time] : []),
      restore: (times) => times.forEach((time) => this.tick(this.incomplete.restore(time)))
    })
  }

  *work(): Work {
    const { incomplete, ports: { left, right } } = this
    right.forEach((message) => this.tick(incomplete.at(message)))
    left.forEach((message) => incomplete.at(message).batches.push(this.keep(message)))
    do {
      this.hasStopped = this.ticks === 0 && right.frontier.isEmpty
      while (!incomplete.forEach((capability, arrived) => this.complete(capability, arrived))) yield
    } while (!this.hasStopped && this.ticks === 0 && right.frontier.isEmpty)
    if (this.hasStopped) { for (const ready of this.ready.splice(0)) yield* this.send(ready, ready.capability.time) }
  }

  private *complete(capability: Capability<Time>, { batches, ticks }: Arrived): Work {
    const { time } = capability
    if (batches.length > 0) this.ready.push({ capability: capability.delayed(time), batches })
    if (!ticks) return
    this.ticks--
    for (const ready of this.takeReady(time)) yield* this.send(ready, time)
  }

  private tick(arrived: Arrived): void {
    if (!arrived.ticks) this.ticks++
    arrived.ticks = true
  }

  private takeReady(time: Time): Array<Ready> {
    const { ports: { context: { timestamp } }, ready } = this
    this.ready = ready.filter(({ capability }) => !timestamp.lessEqual(capability.time, time))
    return ready.filter(({ capability }) => timestamp.lessEqual(capability.time, time))
  }

  private *send({ batches, capability }: Ready, time: Time): Work {
    for (const send of batches) {
      send(this.ports.output.session(capability, time))
      yield
    }
    capability.drop()
  }

  private keep(message: Message<unknown, Time, unknown>): Send {
    const { container, count, time } = message
    const type = this.ports.left.containerType
    let records: ReadonlyArray<unknown> | undefined
    const rows: Rows<Timed<unknown, Time>> = {
      length: count,
      bytes: type.read === undefined ? 0 : undefined,
      rowAt: (row) => ({ time, record: (records ??= type.read!(container).slice())[row] }),
      release: message.keep()
    }
    const held = this.held.add(rows)
    return (session) => {
      session.giveContainer(container)
      held.drop()
    }
  }

  private restore(rows: ReadonlyArray<Timed<unknown, Time>>): void {
    const byTime = new Map<Arrived, Array<Timed<unknown, Time>>>()
    for (const row of rows) {
      const arrived = this.incomplete.restore(row.time)
      if (byTime.get(arrived)?.push(row) === undefined) byTime.set(arrived, [row])
    }
    for (const [{ batches }, rows] of byTime) {
      const held = this.held.add({ length: rows.length, rowAt: (row) => rows[row] })
      batches.push((session) => {
        session.giveAll(rows.map(({ record }) => record))
        held.drop()
      })
    }
  }
}

export const reclock = (self: AnyStream, clock: AnyStream, options?: Named): AnyStream => {
  const name = options?.name ?? "reclock"
  const ticks = unary(
    atOwnTimes(clock),
    { name: `${name} ticks`, output: { schema: Schema.Null }, stateless: true },
    ({ input, output }) => () => input.forEach((message) => output.session(message).give(null))
  )
  return binary(
    atOwnTimes(self),
    ticks,
    { name, contracts: { right: Exchange.broadcast }, output: retimed(self) },
    (ports) => {
      const operator = new Reclock(self.schema, ports)
      return pausable(ports.context, () => operator.work())
    }
  )
}
