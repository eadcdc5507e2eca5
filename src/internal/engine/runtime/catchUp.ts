/** One worker's side of measuring how long the records that a source has sent take to drain. */
import * as Effect from "effect/Effect"
import type { AnswerTo, Question } from "./control.ts"
import type { InputPort } from "./input.ts"
import type { Instance } from "./instance.ts"

/** Its operator has read all that it means to, has room for more, and is not still sending what came of it. */
const isWaiting = ({ channel, paused, slot }: InputPort): boolean =>
  !paused && !channel.holdsCredit && !slot.deferred && !(slot.wantsMore && slot.hasSent)

/** Waits until an input's operator has dealt with what is in its queue now. Other sources may keep it busy after that. */
const passed = (instance: Instance, input: InputPort): Effect.Effect<void> =>
  Effect.suspend(() => {
    const { channel } = input
    const last = channel.taken + channel.queue.size
    return instance.until(() => channel.taken > last || isWaiting(input), () => {})
  })

/** Follows what has been sent so far through these channels, in their order. */
export const catchUp = Effect.fnUntraced(function*(
  instance: Instance,
  { channels, expected, source }: Extract<Question, { readonly _tag: "CatchUp" }>
): Effect.fn.Return<AnswerTo<{ readonly _tag: "CatchUp" }>> {
  const { slot } = instance.operators[source]
  // The source may not have had its turn since it was given its allowance.
  const hasHadTurn = (): boolean => slot.spent > 0 || !instance.isActivated(source)
  yield* instance.until(() => hasHadTurn() && instance.hasReceived(expected), () => {})
  for (const channel of channels) yield* passed(instance, instance.inputs[channel])
  return { sent: [...instance.sent], spent: slot.spent }
})

/** Waits until a source has used up its allowance, or has been given another. */
export const spend = (instance: Instance, source: number): Effect.Effect<void> => {
  const { slot } = instance.operators[source]
  const { allowances } = slot
  return instance.until(() => slot.spent >= slot.allowance || slot.allowances !== allowances, () => {})
}
