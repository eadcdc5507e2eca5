/** What worker 0 can ask every worker about a running dataflow. Payloads and answers are plain data. */
import * as Effect from "effect/Effect"
import { obstacle, proceed, type Rest, save, settle } from "./cut.ts"
import { holdings, statistics } from "./inspect.ts"
import type { Instance } from "./instance.ts"
import { declarations, type Part, restoreStates } from "./states.ts"

const questions = {
  holdings: (instance: Instance) => Effect.sync(() => holdings(instance)),
  statistics: (instance: Instance) => Effect.sync(() => statistics(instance)),
  declarations: (instance: Instance) => Effect.sync(() => declarations(instance)),
  begin: (instance: Instance, parts: Array<Part> | undefined) => Effect.sync(() => restoreStates(instance, parts)),
  settle,
  obstacle: (instance: Instance) => Effect.sync(() => obstacle(instance)),
  save: (instance: Instance, rest: Rest) => Effect.sync(() => save(instance, rest)),
  proceed: (instance: Instance) => Effect.sync(() => proceed(instance))
} satisfies Record<string, (instance: Instance, payload: never) => Effect.Effect<unknown, unknown>>

export type Topic = keyof typeof questions

export type Answer<K extends Topic> = Effect.Success<ReturnType<(typeof questions)[K]>>

export const respond = (instance: Instance, topic: string, payload: unknown): Effect.Effect<unknown, unknown> => {
  const all: Record<string, (instance: Instance, payload: never) => Effect.Effect<unknown, unknown>> = questions
  return Object.hasOwn(all, topic) ? all[topic](instance, payload as never) : Effect.die(`unknown question "${topic}"`)
}
