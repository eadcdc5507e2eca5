/** Sinks as participants. Each is fed by the outlet of a named node, and has an entry of that name in the manifest. */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import { CheckpointError } from "../../DataflowError.ts"
import type { Sink, Writer } from "../../Sink.ts"
import { BatchSize, type Columns } from "../container/index.ts"
import type { AnyStream } from "../engine/graph/index.ts"
import { labelDifference, labelledValue } from "../state/index.ts"
import { assertSerializable, shapeOf } from "../value/index.ts"
import type { Checkpointing } from "./checkpointing.ts"
import { handleOf, type Prepared } from "./dataflow.ts"
import { attempt, compare, type Journal, labelled, type ManifestEntries, messageOf } from "./journal.ts"
import type { Outlet, Received } from "./outlet.ts"
import type { Participant, Steps } from "./participant.ts"

type AnySink = Sink<unknown, unknown>

const refusalOf = ({ fences, name, state }: AnySink, mustFence: boolean): string | undefined => {
  if (mustFence && !fences) {
    return `the sink "${name}" cannot fence a stale runner, so it cannot be used in a cluster; `
      + "use one that says `fences: true`, such as Postgres.sink or Nats.sink, or run under Network.layer"
  }
  try {
    if (state === undefined) throw new Error("it has no state Schema, so it cannot resume where it stopped")
    assertSerializable(shapeOf(state))
    return undefined
  } catch (cause) {
    return `the sink "${name}" cannot be checkpointed: ${messageOf(cause)}`
  }
}

const checkFallback = (journal: Journal | undefined, sink: AnySink): Effect.Effect<void, CheckpointError> => {
  if (journal === undefined || journal.damaged.length === 0 || sink.rewinds) return Effect.void
  const reason = `checkpoint ${journal.damaged[0]} is damaged, and the sink "${sink.name}" cannot take back what it `
    + "committed with it; delete the damaged checkpoint to resume from an earlier one, which may repeat output"
  return Effect.fail(new CheckpointError({ location: journal.location, kind: "Damaged", reason }))
}

/** Small batches of records that wait together are written together, since a write may cost much whatever its size. */
const joined = (batches: ReadonlyArray<Received>, batchSize: number): Array<Array<unknown> | Columns<unknown>> => {
  const writes: Array<Array<unknown> | Columns<unknown>> = []
  for (const { records, retained } of batches) {
    const last = writes.at(-1)
    if (retained !== undefined) writes.push(retained.columns)
    else if (!Array.isArray(last) || last.length >= batchSize) writes.push(records)
    else for (const record of records) last.push(record)
  }
  return writes
}

/**
 * Carries records from an outlet to a writer. A cut takes all that has arrived, and nothing more is taken until the
 * commit, so what is prepared is exactly what came before the cut.
 */
const feed = Effect.fnUntraced(function*(
  outlet: Outlet,
  writer: Writer<unknown, unknown, unknown>,
  entriesOf: (state: unknown) => Effect.Effect<Partial<ManifestEntries>, unknown>
): Effect.fn.Return<Steps, never, Scope.Scope> {
  const [writing, flowing] = [Semaphore.makeUnsafe(1), Latch.makeUnsafe(true)]
  let beforeCut: Array<Received> = []
  const batchSize = yield* BatchSize
  let prepared: unknown = undefined
  yield* outlet.attachSink(writer.writeColumns !== undefined)
  yield* Effect.addFinalizer(() => Effect.sync(() => outlet.done(beforeCut)))
  const writeOne = (batch: ReadonlyArray<unknown> | Columns<unknown>): Effect.Effect<void, unknown> =>
    Array.isArray(batch) ? writer.write(batch) : writer.writeColumns!(batch)
  const write = (take: () => ReadonlyArray<Received>): Effect.Effect<void, unknown> =>
    writing.withPermit(Effect.acquireUseRelease(
      Effect.sync(take),
      (batches) => Effect.forEach(joined(batches, batchSize), writeOne, { discard: true }),
      (batches) => Effect.sync(() => outlet.done(batches))
    ))
  return {
    work: Effect.gen(function*() {
      while (yield* outlet.awaitRecords) {
        yield* flowing.await
        yield* write(() => flowing.isOpen() ? outlet.take() : [])
      }
    }),
    cut: () =>
      Effect.sync(() => {
        flowing.closeUnsafe()
        beforeCut = outlet.take()
      }),
    prepare: Effect.gen(function*() {
      yield* write(() => beforeCut.splice(0))
      prepared = yield* writer.prepare
      return yield* entriesOf(prepared)
    }),
    commit: Effect.gen(function*() {
      yield* writer.commit(prepared)
      yield* flowing.open
    }),
    finish: Effect.suspend(() => writer.finish)
  }
})

/** Opens the sink, and repeats the commit of the checkpoint that the run resumes from. */
const resume = Effect.fnUntraced(function*(
  node: string,
  sink: AnySink,
  outlet: Outlet,
  journal: Journal
): Effect.fn.Return<Steps, unknown, Scope.Scope> {
  const { epoch, latest, location } = journal
  const subject = `the state of the sink "${sink.name}"`
  const saved = latest?.sinks.find((saved) => saved.node === node)
  const from = saved &&
    (yield* attempt(location, "Mismatch", subject, () => labelledValue(latest!.version, saved, sink.state)))
  const writer = yield* sink.open({ from, checkpointed: true, epoch })
  if (saved !== undefined) yield* writer.commit(from)
  const entriesOf = (state: unknown): Partial<ManifestEntries> => ({
    sinks: [{ ...labelled(sink.name, sink.state, state), node }]
  })
  return yield* feed(outlet, writer, (state) => attempt(location, "Unsupported", subject, () => entriesOf(state)))
})

/** With no checkpoint to refuse, a sink opens first, so that sources can refuse a file that it is about to replace. */
const unchecked = (sink: AnySink, output: AnyStream): Participant => {
  let writer: Writer<unknown, unknown, unknown>
  return {
    open: Effect.map(sink.open({ from: undefined, checkpointed: false }), (opened) => void (writer = opened)),
    restore: ({ execution }) => feed(handleOf<Outlet>(execution, output), writer, () => Effect.succeed({}))
  }
}

/** One participant for each sink, after one that refuses a checkpoint of other sinks than these. */
export const sinks = ({ outputs, sinks }: Prepared, checkpointing: Checkpointing | undefined): Array<Participant> => [
  {
    check: ({ journal }) =>
      compare(journal, (latest) =>
        [...latest.sinks.map(({ node }) => node), ...sinks.keys()].map((node) => {
          const [saved, sink] = [latest.sinks.find((saved) => saved.node === node), sinks.get(node)]
          return labelDifference(
            "sink",
            "state",
            latest.version,
            saved,
            sink && { name: sink.name, schema: sink.state }
          )
        }).find((difference) => difference !== undefined))
  },
  ...Array.from(sinks, ([node, sink]): Participant =>
    checkpointing === undefined ? unchecked(sink, outputs[node]) : ({
      refusal: () => refusalOf(sink, checkpointing.sinksMustFence === true),
      check: ({ journal }) => checkFallback(journal, sink),
      restore: ({ execution, journal }) => resume(node, sink, handleOf<Outlet>(execution, outputs[node]), journal!)
    }))
]
