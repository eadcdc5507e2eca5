/** Sinks as participants. Each is fed by a named node, and has an entry of that name in the manifest for each part. */
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { CheckpointError, GraphError } from "../../DataflowError.ts"
import type { Sink, Writer } from "../../Sink.ts"
import type { AnyStream } from "../engine/graph/index.ts"
import { isEndless } from "../operators/record/index.ts"
import { labelDifference, labelledValue, type Upgrade } from "../state/index.ts"
import { assertSerializable, shapeOf, storedShapeOf } from "../value/index.ts"
import type { Checkpointing } from "./checkpointing.ts"
import { handleOf, type Prepared } from "./dataflow.ts"
import { type SinkEnd, sinkEndsBehind } from "./ends.ts"
import type { Execution } from "./execution.ts"
import { feed } from "./feed.ts"
import { attempt, compare, type Journal, labelled, type Manifest, messageOf } from "./journal.ts"
import type { Outlet } from "./outlet.ts"
import type { Participant, Run, Steps } from "./participant.ts"

type SavedSink = Manifest["sinks"][number]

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

/** The node of `Stream.runInto`. */
const lone = "output"

/** A sink's entries, by part. It keeps them when its program moves between `runInto` and `writeTo`. */
const savedOf = ({ name, sink }: SinkEnd, { sinks }: Manifest): Array<SavedSink> => {
  const own = sinks.filter(({ node }) => node === name)
  return own.length > 0 ? own : sinks.filter((saved) => saved.name === sink.name && [saved.node, name].includes(lone))
}

const difference = (ends: ReadonlyArray<SinkEnd>, latest: Manifest, upgrade: Upgrade): string | undefined => {
  const between = (saved: SavedSink | undefined, end: SinkEnd | undefined): string | undefined =>
    labelDifference("sink", "state", latest.version, saved, end && { name: end.sink.name, schema: end.sink.state })
  const paired = ends.map((end) => savedOf(end, latest))
  for (const [at, end] of ends.entries()) {
    const parts = paired[at]
    if (parts.length > 1 && end.outlet !== undefined) {
      return `the sink "${end.name}" was written in ${parts.length} parts, by Stream.writeTo, and now has one`
    }
    const differs = parts.length > 0 ? between(parts[0], end) : undefined
    if (differs !== undefined) return differs
  }
  const nameOf = (node: string, sink: string): string => node === lone ? sink : node
  const gone = latest.sinks.find((saved) =>
    !paired.flat().includes(saved) && !upgrade.dropped.includes(nameOf(saved.node, saved.name))
  )
  const added = ends.find(({ name, sink }, at) =>
    paired[at].length === 0 && !upgrade.startEmpty.includes(nameOf(name, sink.name))
  )
  const remedies = [
    gone && `\`dropped: [${JSON.stringify(nameOf(gone.node, gone.name))}]\` to let the old one go`,
    added &&
    `\`startEmpty: [${JSON.stringify(nameOf(added.name, added.sink.name))}]\` to write the new one from here on`
  ].filter((remedy) => remedy !== undefined)
  if (remedies.length === 0) return undefined
  const differs = gone && added && gone.name !== added.sink.name || latest.sinks.length === 0 || ends.length === 0
    ? between(gone, added)
    : gone
    ? `it has the sink "${gone.node}", which this run lacks`
    : `it lacks the sink "${added!.name}"`
  return `${differs}; say ${remedies.join(", and ")}`
}

const subjectOf = (sink: AnySink): string => `the state of the sink "${sink.name}"`

/** The states that the parts of a sink resume from. */
const statesOf = (end: SinkEnd, journal: Journal | undefined): Effect.Effect<Array<unknown>, CheckpointError> => {
  if (journal?.latest === undefined) return Effect.succeed([])
  const { latest, location } = journal
  const read = (saved: SavedSink): unknown => labelledValue(latest.version, saved, end.sink.state)
  return attempt(location, "Mismatch", subjectOf(end.sink), () => savedOf(end, latest).map(read))
}

export const warnOfUnkept = (error: unknown): Effect.Effect<void> =>
  Effect.logWarning(`an interrupted run could not keep its output: ${messageOf(error)}`)

/** Without checkpoints an interrupted run takes no last one, so a writer that wants to hear of a stop is told here. */
const stopOnInterrupt = (
  { ended }: Execution,
  writer: Writer<unknown, unknown, unknown>
): Effect.Effect<void, never, Scope.Scope> =>
  Effect.addFinalizer(Effect.fnUntraced(
    function*(exit) {
      const outcome = Deferred.isDoneUnsafe(ended) ? yield* Effect.exit(Deferred.await(ended)) : exit
      if (writer.stop === undefined || outcome._tag === "Success" || !Cause.hasInterruptsOnly(outcome.cause)) return
      if (exit._tag === "Failure" && !Cause.hasInterruptsOnly(exit.cause)) return
      yield* writer.stop
      yield* writer.commit(yield* writer.prepare)
    },
    Effect.catch(warnOfUnkept)
  ))

/** A sink on worker 0. Opening it repeats the commit of the checkpoint that the run resumes from. */
const gathered = (
  end: SinkEnd,
  output: AnyStream,
  checkpointed: boolean,
  endless: boolean | undefined
): Participant => {
  const { name: node, sink } = end
  let writer: Writer<unknown, unknown, unknown>
  const open = Effect.fnUntraced(function*(journal?: Journal): Effect.fn.Return<void, unknown, Scope.Scope> {
    const states = yield* statesOf(end, journal)
    const known = { ...journal && { epoch: journal.epoch }, ...endless !== undefined && { endless } }
    writer = yield* sink.open({ from: states[0], checkpointed, ...known })
    if (states.length > 0) yield* writer.commit(states[0])
  })
  return {
    // With no checkpoint to refuse, a sink opens first, so that sources can refuse a file that it is about to replace.
    open: checkpointed ? undefined : open(),
    restore: Effect.fnUntraced(function*({ execution, journal }: Run): Effect.fn.Return<Steps, unknown, Scope.Scope> {
      yield* checkpointed ? open(journal) : stopOnInterrupt(execution, writer)
      const outlet = handleOf<Outlet>(execution, output)
      execution.onOutcome((outcome) => outlet.waiters.end(outcome))
      const fed = yield* feed(outlet, writer)
      const prepare = Effect.flatMap(fed.prepare, (state) =>
        journal === undefined ? Effect.succeed({}) : attempt(
          journal.location,
          "Unsupported",
          subjectOf(sink),
          () => ({ sinks: [{ ...labelled(sink.name, sink.state, state), node }] })
        ))
      return { ...fed, cut: () => fed.cut, prepare }
    })
  }
}

const stepsOfParts = (
  execution: Execution,
  { name, sink }: SinkEnd
): Required<Pick<Steps, "cut" | "stop" | "prepare" | "commit" | "finish">> => {
  const ask = (step: "lastCut" | "prepare" | "commit" | "finish") =>
    execution.askAll(() => ({ _tag: "SinkStep", sink: name, step }))
  return {
    cut: (last) =>
      last ? Effect.asVoid(ask("lastCut")) : execution.tellAll({ _tag: "SinkStep", sink: name, step: "cut" }),
    stop: execution.tellAll({ _tag: "SinkStep", sink: name, step: "stop" }),
    prepare: Effect.map(ask("prepare"), (answers) => ({
      sinks: answers.flat().sort((a, b) => a.part - b.part)
        .map(({ state }) => ({ node: name, name: sink.name, shape: storedShapeOf(sink.state), bytes: state }))
    })),
    commit: Effect.asVoid(ask("commit")),
    finish: Effect.asVoid(ask("finish"))
  }
}

/** A sink on every worker. This is worker 0's side of each step, and sinkParts.ts has every worker's. */
const parted = (end: SinkEnd, endless: boolean | undefined): Participant => ({
  needsWorkers: true,
  restore: Effect.fnUntraced(function*({ execution, journal }: Run): Effect.fn.Return<Steps, unknown> {
    const { name, sink } = end
    const from = (yield* statesOf(end, journal))
      .map((state, part) => ({ part, state: labelled(name, sink.state, state).bytes }))
    const parts = Math.max(from.length, execution.peers)
    const question = { _tag: "OpenSink", sink: name, parts, from, endless, epoch: journal?.epoch } as const
    const stops = (yield* execution.askAll(() => question)).includes(true)
    const steps = stepsOfParts(execution, end)
    const keep = Effect.all([steps.cut(false), steps.stop, steps.prepare, steps.commit], { discard: true })
    return stops && journal === undefined ? { ...steps, keep: Effect.catch(keep, warnOfUnkept) } : steps
  })
})

const checkNames = (ends: ReadonlyArray<SinkEnd>): Effect.Effect<void, GraphError> => {
  const twice = ends.find(({ name }, at) => ends.findIndex((other) => other.name === name) !== at)
  const reason = "two sinks have this name; write to it once, or if they are different places, give each a `name`"
  return twice === undefined ? Effect.void : Effect.fail(new GraphError({ operator: twice.name, reason }))
}

/** One participant for each sink, after one that refuses a checkpoint of other sinks than these. */
export const sinks = (prepared: Prepared, checkpointing: Checkpointing | undefined): Array<Participant> => {
  const ends = [
    ...Array.from(prepared.sinks, ([name, sink]): SinkEnd => ({ name, sink, outlet: prepared.outputs[name] })),
    ...sinkEndsBehind(prepared.roots)
  ]
  const endless = isEndless(prepared.roots)
  return [
    {
      open: checkNames(ends),
      check: ({ journal }) => compare(journal, (latest) => difference(ends, latest, checkpointing!.upgrade))
    },
    ...ends.map((end): Participant => ({
      refusal: () => refusalOf(end.sink, checkpointing?.sinksMustFence === true),
      check: ({ journal }) => checkFallback(journal, end.sink),
      ...end.outlet === undefined
        ? parted(end, endless)
        : gathered(end, end.outlet, checkpointing !== undefined, endless)
    }))
  ]
}
