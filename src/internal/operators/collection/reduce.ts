/**
 * Reduces each key's records, exactly, at partially ordered times.
 *
 * The invariant: if a key's output is wrong at a time, the key is due at or before that time. New input makes a key due at
 * the input's time. Once a time is complete, and after every earlier one, its keys are put right there. A later time can
 * then be wrong only if it sees an update, of input or output, that this one does not, and so only if it is at or after
 * the least upper bound of the two times. The key becomes due at the earliest of those bounds.
 */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import type { Timestamp } from "../../../Timestamp.ts"
import * as Value from "../../../Value.ts"
import type { Arranged } from "./arrange.ts"
import { type Access, type Delivery, Reader } from "./reader.ts"
import type { Stage } from "./stage.ts"
import { remove, Trace } from "./trace.ts"
import { type AnyCollection, type AnySchema, type AnyUpdate, consolidateList, formatOf } from "./update.ts"
import { upkeep } from "./upkeep.ts"

/** From a key and its records, which are sorted, consolidated and not empty, to the key's output. */
export type Reducer = (key: unknown, records: ReadonlyArray<AnyUpdate>) => Iterable<AnyUpdate>

interface Ports {
  readonly context: Operator.Context<unknown>
  readonly input: Operator.Input<Delivery, unknown, unknown>
  readonly output: Operator.Output<AnyUpdate, unknown, unknown>
}

/** `makeReducer` is called once on each worker. */
export const reduceArranged = (
  self: Arranged,
  name: string,
  schema: AnySchema,
  makeReducer: () => Reducer
): AnyCollection =>
  Operator.unary(
    self.stream,
    { name, output: formatOf(schema) },
    (ports) => new Reduction(self, schema, makeReducer(), ports).run
  )

/** The keys that are due at one time. */
interface Due {
  readonly capability: Operator.Capability<unknown>
  /** Ids in the output's trace, each with a reference. They may repeat. */
  readonly keys: Array<number>
  /** The output so far, once work has begun. */
  stage: Stage | undefined
}

const ascending = (a: number, b: number): number => a - b

class Reduction {
  private readonly ports: Ports
  private readonly timestamp: Timestamp<unknown>
  private readonly prompt: boolean
  private readonly reducer: Reducer
  private readonly input: Reader
  private readonly output: Reader
  private readonly inputOrder: (a: unknown, b: unknown) => -1 | 0 | 1
  private readonly outputOrder: (a: unknown, b: unknown) => -1 | 0 | 1
  private readonly keepUp: () => void
  /** Sorted by time. */
  private readonly agenda: Array<Due> = []
  /** For the key in hand, the earliest later times at which it must be looked at again. */
  private readonly revisits: Array<unknown> = []
  private unfinished: Due | undefined = undefined
  /** The time of the latest prompt delivery. Every time up to it is complete, though the frontier may not show it yet. */
  private completeThrough: unknown = undefined
  private seen: unknown = undefined

  constructor(arranged: Arranged, schema: AnySchema, reducer: Reducer, ports: Ports) {
    const { context, input: { frontier } } = ports
    const { grouping, prompt, record } = arranged.origin
    const trace = new Trace(context.timestamp, grouping.schema, schema)
    const access: Access = { trace, position: 0, imported: false, start: undefined, readers: [] }
    const wanted = (): ReadonlyArray<unknown> =>
      this.agenda.length === 0
        ? frontier.elements
        : [...frontier.elements, ...this.agenda.map((due) => due.capability.time)]
    this.ports = ports
    this.timestamp = context.timestamp
    this.prompt = prompt
    this.reducer = reducer
    this.input = arranged.reader(context, wanted)
    this.output = new Reader(access, 0, wanted)
    this.inputOrder = Value.order(record)
    this.outputOrder = Value.order(schema)
    this.keepUp = upkeep(context, trace)
    context.reportSize(() => trace.size)
    this.declareState(grouping.schema, schema)
  }

  readonly run = (): void => {
    const { input } = this.ports
    // Taking one message at a time keeps later updates out of the histories that earlier times must read.
    while (this.work()) {
      const message = input.next()
      if (message === undefined) break
      for (const delivery of message.records) this.receive(message, delivery)
    }
    if (this.seen !== (this.seen = input.frontier.elements)) {
      this.input.trace.onUntidy()
      this.output.trace.onUntidy()
    }
    this.keepUp()
  }

  private receive(message: Operator.Permit<unknown>, delivery: Delivery): void {
    const { input, output: { trace: { keys } } } = this
    for (const batch of input.open(delivery)) {
      let due: Due | undefined = undefined
      for (let row = 0; row < batch.length; row++) {
        if (row === 0 || batch.stamps[row] !== batch.stamps[row - 1]) {
          due = this.dueAt(message, input.lift(batch.times[batch.stamps[row]]))
        } else if (batch.keys[row] === batch.keys[row - 1]) continue
        due!.keys.push(keys.acquire(input.trace.keys.index.keyAt(batch.keys[row])))
      }
    }
    input.acknowledge()
    if (this.prompt) this.completeThrough = message.time
  }

  private dueAt(permit: Operator.Permit<unknown>, time: unknown): Due {
    const { agenda, timestamp } = this
    let low = 0
    for (let high = agenda.length; low < high;) {
      const middle = (low + high) >>> 1
      const order = timestamp.compare(agenda[middle].capability.time, time)
      if (order === 0) return agenda[middle]
      if (order < 0) low = middle + 1
      else high = middle
    }
    const due = { capability: this.ports.output.retain(permit, time), keys: [], stage: undefined }
    agenda.splice(low, 0, due)
    return due
  }

  /** Puts every complete time right, earliest first. False if it had to stop, and has asked to be run again. */
  private work(): boolean {
    const { agenda, completeThrough, ports: { input: { frontier } }, timestamp } = this
    if (this.unfinished !== undefined && !this.settle(this.unfinished)) return false
    for (let i = 0; i < agenda.length;) {
      const { time } = agenda[i].capability
      if (frontier.hasPassed(time) || (completeThrough !== undefined && timestamp.lessEqual(time, completeThrough))) {
        if (!this.settle(agenda[i])) return false
      } else if (timestamp.total) break
      else i++
    }
    return true
  }

  private settle(due: Due): boolean {
    const { agenda, output: { trace }, ports: { context, output } } = this
    const { capability, keys } = due
    if (due.stage === undefined && keys.length > 1) keys.sort(ascending)
    const stage = due.stage ??= trace.stage()
    const session = output.session(capability)
    for (let done = 1; keys.length > 0; done++) {
      const key = keys.pop()!
      let references = 1
      for (; keys.length > 0 && keys[keys.length - 1] === key; references++) keys.pop()
      for (const update of this.correct(key, capability.time)) {
        stage.add(trace.keys.retain(key), update[0], update[1])
        session.give(update)
      }
      while (this.revisits.length > 0) this.dueAt(capability, this.revisits.pop()).keys.push(trace.keys.retain(key))
      trace.keys.release(key, references)
      if (done % 64 === 0 && context.shouldYield()) {
        this.unfinished = due
        context.activate()
        return false
      }
    }
    this.unfinished = undefined
    if (trace.add(stage, capability.time) !== undefined) this.output.acknowledge()
    agenda.splice(agenda.indexOf(due), 1)
    capability.drop()
    return true
  }

  /** What must be added to a key's output at this time. */
  private correct(id: number, time: unknown): ReadonlyArray<AnyUpdate> {
    const key = this.output.trace.keys.index.keyAt(id)
    const records = consolidateList(this.gather(this.input, this.input.trace.keys.find(key), time, 1), this.inputOrder)
    const changes = this.gather(this.output, id, time, -1)
    if (records.length > 0) { for (const update of this.reducer(key, records)) changes.push(update) }
    return consolidateList(changes, this.outputOrder)
  }

  /** A key's updates up to this time. Each of its others asks for a revisit. */
  private gather(reader: Reader, key: number, time: unknown, sign: number): Array<AnyUpdate> {
    const updates: Array<AnyUpdate> = []
    if (key < 0) return updates
    const { batches, trace: { layout: { read } } } = reader
    for (let i = 0; i < batches.length; i++) {
      const batch = batches[i]
      let stamp = -1
      let counts = false
      for (let row = batch.seek(key); row < batch.length && batch.keys[row] === key; row++) {
        if (batch.stamps[row] !== stamp) counts = this.isSeen(reader.lift(batch.times[stamp = batch.stamps[row]]), time)
        if (counts) updates.push([read(batch, row), sign * batch.numbers[row]])
      }
    }
    return updates
  }

  private isSeen(update: unknown, time: unknown): boolean {
    const { revisits, timestamp } = this
    if (timestamp.lessEqual(update, time)) return true
    const bound = timestamp.lattice!.join(update, time)
    for (let i = revisits.length - 1; i >= 0; i--) {
      if (timestamp.lessEqual(revisits[i], bound)) return false
      if (timestamp.lessEqual(bound, revisits[i])) remove(revisits, revisits[i])
    }
    revisits.push(bound)
    return false
  }

  private declareState(key: AnySchema, record: AnySchema): void {
    const { agenda, output: { trace }, ports: { context, output } } = this
    const time = context.timestamp.schema
    const placement = { key: Key.make((entry: { readonly key: unknown }) => entry.key, key) }
    context.state({
      name: "output",
      schema: Schema.Struct({ key, row: Schema.Tuple([record, time, Schema.Int]) }),
      placement,
      *save() {
        for (const [row, id] of trace.rows()) yield { key: trace.keys.index.keyAt(id), row }
      },
      restore: (saved) => trace.restore(saved.map(({ row }) => row), (i) => saved[i].key)
    })
    context.state({
      name: "due",
      schema: Schema.Struct({ key, time }),
      placement,
      save: () =>
        agenda.flatMap(({ capability: { time }, keys }) =>
          keys.map((id) => ({ key: trace.keys.index.keyAt(id), time }))
        ),
      restore: (saved) => {
        for (const entry of saved) {
          const capability = output.initial(entry.time)
          this.dueAt(capability, entry.time).keys.push(trace.keys.acquire(entry.key))
          capability.drop()
        }
      }
    })
  }
}
