import { Cause, Effect, Fiber, Stream as EffectStream } from "effect"
import type { Source } from "effect-dataflow"
import type * as Files from "effect-dataflow/node/Files"
import type { LogPosition } from "effect-dataflow/node/internal/files/live/trackedFile"
import { basename } from "node:path"
import type { A } from "./live.ts"
import type { SimulatedFolder } from "./simulatedFolder.ts"
import { recordsOf } from "./support.ts"

/** A state that a checkpoint could hold: how far each partition is, and how much has come out. */
interface Cut {
  readonly known: ReadonlyMap<string, { readonly position: unknown; readonly finished: boolean }>
  readonly values: number
  readonly notes: number
}

const show = (position: unknown) =>
  (position as LogPosition<{ offset: number }>).files.map((
    { ahead, at, closed, fate, id, length, path, print, serial }
  ) =>
    `#${serial} ${basename(path)} (${id.split(":")[1]}) print ${print.length}, read ${length}, ` +
    `at ${at[0]?.offset ?? 0}+${ahead}, ${fate}${closed === null ? "" : ", closed"}`
  ).join(" | ")

/** Reads a live source as a run does, and can be killed and resumed from any point that it has passed. */
export class SimulatedJob {
  readonly values: Array<number> = []
  readonly notes: Array<string> = []
  error: string | undefined = undefined
  /** Since it was last started. */
  cuts: Array<Cut> = [{ known: new Map(), values: 0, notes: 0 }]
  private fiber: Fiber.Fiber<unknown> | undefined = undefined
  private readonly folder: SimulatedFolder
  private readonly source: Source.Source<typeof A.Type, Files.FileError>

  constructor(folder: SimulatedFolder, source: SimulatedJob["source"]) {
    this.folder = folder
    this.source = source
  }

  start() {
    const { folder, source } = this
    const [run, known] = [{}, new Map(this.cuts[0].known)]
    const cut = (name: string, position: unknown, finished = false) => {
      known.set(name, { position, finished })
      this.cuts.push({ known: new Map(known), values: this.values.length, notes: this.notes.length })
    }
    const take = (name: string, chunk: Source.Chunk<typeof A.Type, unknown>) => {
      const values = recordsOf(chunk).map(({ a }) => a)
      const notes = [...chunk.missed ?? [], ...chunk.rejected ?? []].map((one) => `${one.source}: ${one.reason}`)
      folder.note(() =>
        `${basename(name)} gives ${values[0]} to ${values.at(-1)} ${notes.join()}: ${show(chunk.position)}`
      )
      this.notes.push(...notes)
      const half = values.length >> 1
      this.values.push(...values.slice(0, half))
      if (half > 0) cut(name, chunk.positionAt!(half))
      this.values.push(...values.slice(half))
      cut(name, chunk.position)
    }
    /** The partitions that are being read, and whether each has been named again meanwhile. */
    const active = new Map<string, boolean>()
    const read = Effect.fnUntraced(function*(name: string) {
      while (active.get(name) === true) {
        active.set(name, false)
        const { finished = false, position: from } = known.get(name) ?? {}
        if (finished && !(yield* source.hasMore!(name, from, { run }))) continue
        cut(name, from)
        yield* EffectStream.runForEach(
          source.read(name, { from, run }),
          (chunk) => Effect.sync(() => take(name, chunk))
        )
        cut(name, known.get(name)!.position, true)
      }
      active.delete(name)
    })
    const unfinished = [...known].flatMap(([name, { finished }]) => finished ? [] : name)
    folder.note("start")
    const watching = source.watch!({ known: new Map(known), run })
    this.fiber = Effect.map(source.partitions, (names) => (unfinished.push(...names), watching)).pipe(
      EffectStream.unwrap,
      EffectStream.flatMap(({ added = [] }) => EffectStream.fromArray([...unfinished.splice(0), ...added])),
      EffectStream.mapEffect((name) => {
        const isActive = active.has(name)
        active.set(name, true)
        return isActive ? Effect.void : read(name)
      }, { concurrency: "unbounded", unordered: true }),
      EffectStream.runDrain,
      Effect.catchCause((cause) => Effect.sync(() => this.error = Cause.pretty(cause))),
      Effect.runFork
    )
  }

  /** All that came after the cut is undone. */
  async kill(choose: (cuts: ReadonlyArray<Cut>) => Cut = (cuts) => cuts.at(-1)!) {
    const { fiber, folder } = this
    Effect.runFork(Fiber.interrupt(fiber!))
    await folder.pass(60_000, () => fiber!.pollUnsafe() !== undefined)
    if (fiber!.pollUnsafe() === undefined) this.error ??= "it does not stop"
    const cut = choose(this.cuts)
    folder.note(() =>
      `kill, back to ${
        [...cut.known.values()].map(({ position }) => position === undefined ? "" : show(position)).join(" || ")
      }`
    )
    this.cuts = [cut]
    this.values.length = cut.values
    this.notes.length = cut.notes
  }
}
