/** A view's changes as the body of a `text/event-stream` response. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as EffectStream from "effect/Stream"
import * as Value from "../../../Value.ts"
import type { Change, EventOptions, View } from "../../../View.ts"

type Encode = (change: Change<unknown>) => string

const encoders: WeakMap<object, Encode> = new WeakMap()

/** JSON has no raw line breaks, so a record cannot end its event. Subscribers that share a change share its text. */
const encoderFor = (schema: Schema.Schema<unknown>): Encode => {
  const toJson = schema === Value.Data
    ? undefined
    : Schema.encodeSync(Schema.toCodecJson(schema as Schema.Codec<unknown>))
  const texts = new WeakMap<object, string>()
  const encode: Encode = ({ records, snapshot, time }) => {
    const updates = toJson === undefined ? records : records.map(([record, diff]) => [toJson(record), diff])
    return `id: ${time ?? ""}\ndata: ${JSON.stringify({ time, snapshot, records: updates })}\n\n`
  }
  return (change) => texts.get(change) ?? texts.set(change, encode(change)).get(change)!
}

/** Only what was sent as an id is taken for one: `Number` would read an empty text as 0. */
const timeOf = (id: string | undefined): number | undefined => String(Number(id)) === id ? Number(id) : undefined

export const serverSentEvents = <A, E, K>(
  view: View<A, number, E, K>,
  { heartbeat = "15 seconds", key, lastEventId }: EventOptions<K> = {}
): EffectStream.Stream<Uint8Array, E> =>
  EffectStream.unwrap(Effect.sync(() => {
    const encode = encoders.get(view) ?? encoders.set(view, encoderFor(view.schema)).get(view)!
    const events = EffectStream.mapArray(
      view.subscribe({ key, after: timeOf(lastEventId) }),
      (changes) => [changes.map(encode).join("")]
    )
    // The first comment comes at once, and so sends the response's headers.
    const comments = EffectStream.map(EffectStream.tick(heartbeat), () => ":\n\n")
    return EffectStream.encodeText(EffectStream.merge(events, comments, { haltStrategy: "left" }))
  }))
