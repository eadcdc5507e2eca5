/** How a worker answers each of worker 0's questions about its share of a dataflow. */
import * as Effect from "effect/Effect"
import {
  type Answer,
  type AnswerTo,
  awaitEnd,
  catchUp,
  details,
  hold,
  type Instance,
  obstacle,
  proceed,
  type Question,
  settle,
  spend,
  statistics
} from "../engine/runtime/index.ts"
import { commitsIn } from "../io/source/index.ts"
import { budgetCheck, keeperOf } from "../state/index.ts"
import { sinkPartsOf } from "./sinkParts.ts"
import { newInput } from "./sources.ts"

type Answerer<Q extends Question> = (
  instance: Instance,
  question: Q
) => AnswerTo<Q> | Effect.Effect<AnswerTo<Q>, unknown>

const answerers: { readonly [Q in Question as Q["_tag"]]: Answerer<Q> } = {
  Begin(instance, { lingers, stateBudget, suspendsAtEnd }) {
    instance.suspendsAtEnd = suspendsAtEnd
    instance.lingers = lingers
    if (stateBudget !== undefined) instance.checkBudget = budgetCheck(instance, stateBudget)
    keeperOf(instance).begin()
  },
  Release: (instance) => instance.stopLingering(),
  Details: details,
  Statistics: statistics,
  Settle: (instance, { expected }) => settle(instance, expected),
  AwaitEnd: awaitEnd,
  Obstacle: obstacle,
  NewInput: newInput,
  NotePositions: ({ locals }, { last }) => commitsIn(locals).cut(last),
  Committed: ({ locals }) => commitsIn(locals).commit(),
  Allow: (instance, { records, source }) => instance.operators[source].slot.allow(records),
  Spend: (instance, { source }) => spend(instance, source),
  CatchUp: catchUp,
  Hold: (instance, { rest }) => hold(instance, rest) && keeperOf(instance).capture(false),
  Proceed(instance) {
    keeperOf(instance).proceed()
    proceed(instance)
  },
  Declarations(instance, { segmentBytes }) {
    commitsIn(instance.locals).checkpointed = true
    return keeperOf(instance).declare(segmentBytes)
  },
  Restore: (instance, { restoring }) => keeperOf(instance).restore(restoring),
  Restored: (instance, { finished, states }) => keeperOf(instance).finishRestoring(states, finished),
  Cut: (instance, { last }) => keeperOf(instance).confirm(last),
  Save: (instance, { id }) => keeperOf(instance).save(id),
  OpenSink: (instance, question) => sinkPartsOf(instance, question.sink).open(question),
  SinkStep: (instance, { sink, step }) => sinkPartsOf(instance, sink).step(step)
}

/** There is no answer from a worker whose share has ended. If answering fails, so does the dataflow. */
export const respond = (instance: Instance, question: Question): Effect.Effect<Answer | undefined> =>
  Effect.suspend((): Effect.Effect<Answer["value"], unknown> => {
    const answer = instance.closed ? undefined : (answerers[question._tag] as Answerer<Question>)(instance, question)
    return Effect.isEffect(answer) ? answer : Effect.succeed(answer)
  }).pipe(Effect.matchCause({
    onSuccess: (value) => instance.closed ? undefined : { _tag: question._tag, value },
    onFailure: (cause) => {
      instance.fail(cause)
      return undefined
    }
  }))
