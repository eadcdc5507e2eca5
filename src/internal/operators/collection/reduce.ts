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
import { inSlices } from "../record/index.ts"
import type { Arranged } from "./arrange.ts"
import { Journal } from "./journal.ts"
import { layoutOf } from "./layout.ts"
import { type Access, type Delivery, Reader } from "./reader.ts"
import type { Stage } from "./stage.ts"
import { KeyRows, remove, Trace } from "./trace.ts"
import {
  type AnyCollection,
  type AnySchema,
  type AnyUpdate,
  consolidateList,
  formatOf,
  type SavedRow,
  savedRowSchema
} from "./update.ts"
import { upkeep } from "./upkeep.ts"

/** From a key and its records, which are sorted, consolidated and not empty, to the key's output. */
export type Reducer = (key: unknown, records: ReadonlyArray<AnyUpdate>) => Iterable<AnyUpdate>

/** A reduction's name, its output, and what a checkpoint knows it by. */
export interface Reducing extends Pick<Operator.Identity, "name" | "meaning"> {
  readonly output: AnySchema
  /** The output's container, if that is pinned. */
  readonly container?: AnyCollection["container"]
  /** Called once on each worker. */
  readonly reducer: () => Reducer
}

interface Ports {
  readonly context: Operator.Context<unknown>
  readonly input: Operator.Input<never, unknown, Delivery>
  readonly output: Operator.Output<AnyUpdate, unknown, unknown>
}

export const reduceArranged = (self: Arranged, options: Reducing): AnyCollection =>
  Operator.unary(
    self.stream,
    { name: options.name, output: { ...formatOf(options.output), container: options.container } },
    (ports) => new Reduction(self, options, ports).run
  )

/** The keys that are due at one time, as ids in the output's trace, each with a reference. They may repeat. */
type Due = Array<number>

const ascending = (a: number, b: number): number => a - b

/** How many keys are put right between two chances to pause. */
const keysPerSlice = 64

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
  private readonly agenda: Operator.Notificator<unknown, Due>
  /** For the key being put right, the earliest later times at which it must be looked at again. */
  private readonly revisits: Array<unknown> = []
  private readonly found: KeyRows = new KeyRows()
  /** The time that is being put right, which has left the agenda. */
  private current: unknown = undefined
  /** The time of the latest prompt delivery. Every time up to it is complete, though the frontier may not show it yet. */
  private completeThrough: unknown = undefined
  private seen: unknown = undefined

  constructor(arranged: Arranged, options: Reducing, ports: Ports) {
    const { context, output } = ports
    const frontier = { hasPassed: (time: unknown) => this.isComplete(time) }
    const { grouping, prompt, record } = arranged.origin
    const trace = new Trace(context.timestamp, grouping.schema, layoutOf(options.output, grouping.schema))
    const access: Access = { trace, position: 0, imported: false, start: undefined, readers: [] }
    this.ports = ports
    this.timestamp = context.timestamp
    this.prompt = prompt
    this.reducer = options.reducer()
    this.agenda = Operator.notificator(context, [{ frontier }], output, (): Due => [])
    this.input = arranged.reader(context, this.wanted)
    this.output = new Reader(access, 0, this.wanted)
    this.inputOrder = Value.order(record)
    this.outputOrder = Value.order(options.output)
    this.keepUp = upkeep(context, trace)
    context.reportSize(() => trace.size)
    this.declareState(grouping.schema, options)
  }

  readonly run = (): void => {
    const { input } = this.ports
    // Taking one message at a time keeps later updates out of the histories that earlier times must read.
    while (this.agenda.forEach(this.settle)) {
      const message = input.next()
      if (message === undefined) break
      this.receive(message)
    }
    if (this.seen !== (this.seen = input.frontier.elements)) {
      this.input.trace.onUntidy()
      this.output.trace.onUntidy()
    }
    this.keepUp()
  }

  private isComplete(time: unknown): boolean {
    return (this.completeThrough !== undefined && this.timestamp.lessEqual(time, this.completeThrough))
      || this.ports.input.frontier.hasPassed(time)
  }

  private readonly wanted = (): ReadonlyArray<unknown> => {
    const times = [...this.ports.input.frontier.elements]
    if (this.current !== undefined) times.push(this.current)
    for (const [time] of this.agenda.entries()) times.push(time)
    return times
  }

  private receive(message: Operator.Message<never, unknown, Delivery>): void {
    const { agenda, input, output: { trace: { keys } } } = this
    for (const batch of input.open(message.container)) {
      let due: Due | undefined = undefined
      for (let row = 0; row < batch.length; row++) {
        if (row === 0 || batch.stampAt(row) !== batch.stampAt(row - 1)) {
          due = agenda.at(message, input.lift(batch.timeAt(row)))
        } else if (batch.keys[row] === batch.keys[row - 1]) continue
        due!.push(keys.acquire(input.trace.keys.index.keyAt(batch.keys[row])))
      }
    }
    input.acknowledge()
    if (this.prompt) this.completeThrough = message.time
  }

  /** Puts a complete time right. */
  private readonly settle = (capability: Operator.Capability<unknown>, keys: Due): Operator.Work | undefined => {
    const stage = this.output.trace.stage(this.current = capability.time, Math.min(2 * keys.length, 4096))
    if (keys.length > 1) keys.sort(ascending)
    return inSlices(() => this.settleSome(capability, keys, stage))
  }

  /** True once no key is left. */
  private settleSome(capability: Operator.Capability<unknown>, keys: Due, stage: Stage): boolean {
    const { agenda, current, output: { trace }, revisits } = this
    const session = this.ports.output.session(capability)
    for (let done = 0; keys.length > 0; done++) {
      if (done === keysPerSlice) return false
      const key = keys.pop()!
      let references = 1
      for (; keys.length > 0 && keys[keys.length - 1] === key; references++) keys.pop()
      for (const update of this.correct(key, current)) {
        stage.add(trace.keys.retain(key), update[0], update[1])
        session.give(update)
      }
      while (revisits.length > 0) agenda.at(capability, revisits.pop()).push(trace.keys.retain(key))
      trace.keys.release(key, references)
    }
    if (trace.add(stage) !== undefined) this.output.acknowledge()
    this.current = undefined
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
    const { found } = this
    const { read } = reader.trace.layout
    const updates: Array<AnyUpdate> = []
    reader.find(key, found)
    for (let i = 0; i < found.count; i++) {
      const batch = found.batches[i]!
      let stamp = -1
      let counts = false
      for (let row = found.starts[i]; row < found.ends[i]; row++) {
        if (batch.stampAt(row) !== stamp) {
          counts = this.isSeen(reader.lift(batch.times[stamp = batch.stampAt(row)]), time)
        }
        if (counts) updates.push([read(batch, row), sign * batch.numbers[row]])
      }
    }
    found.clear()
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

  private declareState(key: AnySchema, { meaning, output: record }: Reducing): void {
    const { agenda, output: { trace }, ports: { context } } = this
    const { read, readKey } = trace.layout
    const placement = { key: Key.make((entry: { readonly key: unknown }) => entry.key, key) }
    const outputs = {
      schema: Schema.Struct({ key, row: savedRowSchema(record, context.timestamp) }),
      placement,
      restore: (saved: ReadonlyArray<{ readonly key: unknown; readonly row: SavedRow }>) =>
        trace.restore(saved.map(({ row }) => row), (i) => saved[i].key)
    }
    context.formerState({ ...outputs, name: "output" })
    trace.journal = new Journal(
      context.batches({ ...outputs, name: "results", meaning }),
      (batch, row) => ({
        key: readKey!(batch, row),
        row: [read(batch, row), batch.timeAt(row), batch.numbers[row]] as const
      })
    )
    // At a cut only keys that wait for an incomplete time are due, and most are gone by the next.
    context.state({
      name: "due",
      schema: Schema.Struct({ key, time: context.timestamp.schema }),
      placement,
      *save() {
        for (const [time, keys] of agenda.entries()) {
          for (const id of keys) yield { key: trace.keys.index.keyAt(id), time }
        }
      },
      restore(saved) {
        for (const entry of saved) agenda.restore(entry.time).push(trace.keys.acquire(entry.key))
      }
    })
  }
}
