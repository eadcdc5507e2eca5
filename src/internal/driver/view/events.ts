/** A view's changes as the body of a `text/event-stream` response. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as EffectStream from "effect/Stream"
import * as Value from "../../../Value.ts"
import type { Change, ServerSentEventsOptions, View } from "../../../View.ts"
import { Outlet } from "../outlet.ts"
import { LiveView } from "./live.ts"

/** The events of one output's views. */
interface Format {
  encode(this: void, change: Change<unknown>): string
  /** The time that an id of these events stands for. */
  timeOf(this: void, id: string): number | undefined
}

const formats: WeakMap<object, Format> = new WeakMap()

/** Unless a log fixes them, a later run may give a time other records, so an id must be good for one run only. */
const idSuffixOf = (output: object): string =>
  output instanceof Outlet && output.logged ? "" : `@${crypto.randomUUID().slice(-12)}`

/** JSON has no raw line breaks, so a record cannot end its event. Subscribers that share a change share its text. */
const formatOf = (schema: Schema.Schema<unknown>, suffix: string): Format => {
  const toJson = schema === Value.Data
    ? undefined
    : Schema.encodeSync(Schema.toCodecJson(schema as Schema.Codec<unknown>))
  const texts = new WeakMap<object, string>()
  const idOf = (time: number | undefined): string => time === undefined ? "" : `${time}${suffix}`
  const textOf = ({ records, snapshot, time }: Change<unknown>): string => {
    const updates = toJson === undefined ? records : records.map(([record, diff]) => [toJson(record), diff])
    return `id: ${idOf(time)}\ndata: ${JSON.stringify({ time, snapshot, records: updates })}\n\n`
  }
  return {
    encode: (change) => texts.get(change) ?? texts.set(change, textOf(change)).get(change)!,
    timeOf: (id) => idOf(parseFloat(id)) === id ? parseFloat(id) : undefined
  }
}

export const serverSentEvents = <A, E, K>(
  view: View<A, number, E, K>,
  { heartbeat = "15 seconds", key, lastEventId = "" }: ServerSentEventsOptions<K> = {}
): EffectStream.Stream<Uint8Array, E> =>
  EffectStream.unwrap(Effect.sync(() => {
    const output = view instanceof LiveView ? view.output : view
    if (!formats.has(output)) formats.set(output, formatOf(view.schema, idSuffixOf(output)))
    const { encode, timeOf } = formats.get(output)!
    const events = EffectStream.mapArray(
      view.subscribe({ key, after: timeOf(lastEventId) }),
      (changes) => [changes.map(encode).join("")]
    )
    // The first comment comes at once, and so sends the response's headers.
    const comments = EffectStream.map(EffectStream.tick(heartbeat), () => ":\n\n")
    return EffectStream.encodeText(EffectStream.merge(events, comments, { haltStrategy: "left" }))
  }))
