/** Operators' states as a participant. This is worker 0's side of each step, and state/keeper.ts has every worker's. */
import * as Effect from "effect/Effect"
import { CheckpointError } from "../../DataflowError.ts"
import { outlastsRun, type OwnState, type Restoring } from "../engine/runtime/index.ts"
import { keeperOf, type Manifest, nameOf, type Pairing, pairStates, type SavedState } from "../state/index.ts"
import { workerOfGroup } from "../value/index.ts"
import type { Checkpointing } from "./checkpointing.ts"
import type { Execution } from "./execution.ts"
import { compare, type Journal, messageOf } from "./journal.ts"
import type { Participant, Steps } from "./participant.ts"

/** The states that every worker has declared. */
const declared = Effect.fnUntraced(function*(
  { segmentBytes, store: { location } }: Checkpointing,
  execution: Execution
): Effect.fn.Return<ReadonlyArray<OwnState>, unknown> {
  const refuse = (reason: string): CheckpointError => new CheckpointError({ location, kind: "Unsupported", reason })
  const answers = yield* execution.askAll(() => ({ _tag: "Declarations", segmentBytes }))
  const own = keeperOf(execution.instances[0]).states
  for (const other of answers) {
    if (typeof other === "string") return yield* refuse(other)
    for (let at = 0; at < Math.max(own.length, other.length); at++) {
      const [a, b] = [own.at(at)?.declaration, other.at(at)]
      if (a !== undefined && b !== undefined && nameOf(a) === nameOf(b) && a.shapes.join() === b.shapes.join()) continue
      return yield* refuse(`${nameOf(a ?? b!)} is not declared in the same way on every worker`)
    }
  }
  return own
})

const unrestorable = ({ location }: Journal, { declaration }: OwnState, reason: string): CheckpointError =>
  new CheckpointError({ location, kind: "Mismatch", reason: `${nameOf(declaration)} cannot be restored: ${reason}` })

/** Segments go one at a time, so that neither side holds more than one beside the state itself. */
const restoreState = Effect.fnUntraced(function*(
  execution: Execution,
  journal: Journal,
  { segmentBytes }: Checkpointing,
  version: Manifest["version"],
  [saved, own]: Pairing["pairs"][number]
): Effect.fn.Return<void, unknown> {
  const { peers } = execution
  const { placement, segments, shapes } = saved
  const everyone = Array.from({ length: peers }, (_, worker) => worker)
  const send = Effect.fnUntraced(function*(workers: ReadonlyArray<number>, restoring: Restoring) {
    const ask = (worker: number): Effect.Effect<number | string, unknown> =>
      execution.ask(worker, { _tag: "Restore", restoring })
    let taken = 0
    for (const answer of yield* Effect.forEach(workers, ask, { concurrency: "unbounded" })) {
      if (typeof answer === "string") return yield* unrestorable(journal, own, answer)
      taken += answer
    }
    return taken
  })
  const stays = placement === "anywhere" && segments.length === peers
  let dealt = placement === "anywhere" && !stays ? 0 : undefined
  for (const [origin, references] of segments.entries()) {
    for (const segment of references) {
      const bytes = yield* journal.readSegment(segment)
      const restoring = {
        state: own.index,
        version,
        shapes,
        segment: { ...segment, inline: undefined },
        bytes,
        origin,
        dealt
      }
      const likely = stays
        ? [origin]
        : placement === "key" && !own.state.replicated
        ? everyone.slice(workerOfGroup(segment.firstGroup, peers), workerOfGroup(segment.lastGroup, peers) + 1)
        : everyone
      const pieces = version > 1 || peers === 1 ? [restoring] : yield* Effect.try({
        try: () => own.state.split(restoring, segmentBytes),
        catch: (cause) => unrestorable(journal, own, messageOf(cause))
      })
      for (const piece of pieces) {
        // Keys hash otherwise than they did once their Schema or their function has changed.
        if ((yield* send(likely, piece)) < piece.segment.count - segment.deadCount) {
          yield* send(everyone.filter((worker) => !likely.includes(worker)), piece)
        }
      }
      if (dealt !== undefined) dealt += segment.count - segment.deadCount
    }
  }
})

const restoreAll = Effect.fnUntraced(function*(
  execution: Execution,
  journal: Journal,
  checkpointing: Checkpointing,
  { finished, version }: Manifest,
  all: Pairing["pairs"]
): Effect.fn.Return<void, unknown> {
  // A finished run has the states of its sources and views alone, and in version 1 not even those.
  const pairs = finished ? all.filter(([, own]) => version > 1 && outlastsRun(own.operator)) : all
  for (const pair of pairs) yield* restoreState(execution, journal, checkpointing, version, pair)
  const states = pairs.map(([, own]) => own.index).sort((a, b) => a - b)
  const reason = (yield* execution.askAll(() => ({ _tag: "Restored", states, finished }))).find((one) =>
    one !== undefined
  )
  if (reason !== undefined) return yield* new CheckpointError({ location: journal.location, kind: "Mismatch", reason })
})

/** Stores a worker's new segments, and gives all that each of its states is made of. */
const saveWorker = Effect.fnUntraced(function*(
  execution: Execution,
  journal: Journal,
  worker: number
): Effect.fn.Return<SavedState["segments"], unknown> {
  while (true) {
    const id = journal.nextSegment()
    const saving = yield* execution.ask(worker, { _tag: "Save", id })
    if (saving._tag === "Done") return saving.states
    yield* journal.writeSegment(id, saving.bytes)
  }
})

export const states = (checkpointing: Checkpointing): Participant => {
  let own: ReadonlyArray<OwnState> = []
  let pairing: Pairing | undefined = undefined
  return {
    check: Effect.fnUntraced(function*({ execution, journal }) {
      own = yield* declared(checkpointing, execution)
      yield* compare(journal, (latest) => {
        pairing = pairStates(latest, own, checkpointing.upgrade)
        return pairing.problems.length > 0 ? pairing.problems.join(". Also, ") : undefined
      })
    }),
    restore: Effect.fnUntraced(function*({ execution, journal }): Effect.fn.Return<Steps, unknown> {
      if (journal === undefined) return {}
      if (journal.latest !== undefined && pairing !== undefined) {
        yield* restoreAll(execution, journal, checkpointing, journal.latest, pairing.pairs)
        for (const note of pairing.notes) yield* Effect.logWarning(`In ${execution.name}, ${note}`)
      }
      const workers = Array.from({ length: execution.peers }, (_, worker) => worker)
      return {
        cut: (last) => execution.tellAll({ _tag: "Cut", last }),
        // A run may have been killed while it pruned after its last checkpoint.
        finish: journal.sweep,
        prepare: Effect.map(
          Effect.forEach(workers, (worker) => saveWorker(execution, journal, worker), { concurrency: "unbounded" }),
          (saved) => ({
            states: own.filter(({ former }) => !former)
              .map(({ declaration, index }) => ({ ...declaration, segments: saved.map((states) => states[index]) }))
          })
        )
      }
    })
  }
}
