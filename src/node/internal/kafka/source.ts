/** Topics as a source, whose partitions are named `topic/number`. */
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { type ConnectorError, fail } from "../../../internal/io/connector/index.ts"
import { readingFields } from "../../../internal/io/source/index.ts"
import * as Source from "../../../Source.ts"
import { checkTopic, type Client, type ClusterOptions, open } from "./client.ts"
import { Position, read } from "./partition.ts"
import type { Decoder } from "./parts.ts"

/** The cluster that sources and sinks use. `layer` makes it, and its members are not for use. */
export class Cluster extends Context.Service<Cluster, object>()("effect-dataflow/Kafka/Cluster") {}

export const clusterOptions: Effect.Effect<ClusterOptions, never, Cluster> = Effect.map(
  Effect.service(Cluster),
  (cluster) => cluster as ClusterOptions
)

/** A topic, several, or all whose names match. */
export type Topics = string | ReadonlyArray<string> | RegExp

/** Which messages of a topic to read. */
export interface SourceOptions {
  /** Whether to wait for new messages and partitions, as by default. If not, it ends with those that were there at first. */
  readonly follow?: boolean | undefined
  /** How long the brokers may be away before the run fails. 30 seconds by default. */
  readonly timeout?: Duration.Input | undefined
}

/** A partition, and the fields of its records that anything reads. */
export interface Place {
  readonly name: string
  readonly topic: string
  readonly partition: number
  readonly fieldsRead: ReadonlySet<string> | undefined
}

const LISTING_INTERVAL = "5 seconds"

const partitionsOf = Effect.fnUntraced(function*(
  client: Client,
  topics: Topics
): Effect.fn.Return<Array<string>, ConnectorError> {
  const names = topics instanceof RegExp ? undefined : [topics].flat()
  const found = yield* client.patiently(client.topics(names))
  return found.filter(({ name }) => !(topics instanceof RegExp) || name.search(topics) >= 0)
    .sort((a, b) => a.name < b.name ? -1 : 1)
    .flatMap(({ leaders, name }) => leaders.map((_, partition) => `${name}/${partition}`))
})

export const topicSource = <A>(
  topics: Topics,
  schema: Schema.Schema<A>,
  { follow = true, timeout }: SourceOptions,
  decoderAt: (place: Place) => Decoder<A>
): Source.Source<A, ConnectorError, Cluster> => {
  const named = topics instanceof RegExp ? [] : [topics].flat()
  const name = topics instanceof RegExp ? `topics ${topics}` : `topic ${named.join(", ")}`
  const connect = (target: string) => Effect.flatMap(clusterOptions, (cluster) => open(target, cluster, timeout))
  const partitions = Effect.scoped(Effect.gen(function*() {
    if (named.length === 0 && !(topics instanceof RegExp)) return yield* fail("Kafka", "Invalid", "no topic is named")
    for (const topic of named) yield* checkTopic(`topic ${topic}`, topic)
    const found = yield* partitionsOf(yield* connect(name), topics)
    const missing = named.find((topic) => !found.includes(`${topic}/0`))
    if (missing !== undefined) return yield* fail(`topic ${missing}`, "NotFound", "there is no such topic")
    return found.length > 0 || follow ? found : yield* fail(name, "NotFound", "no topic matches")
  }))
  const listings = Stream.unwrap(Effect.map(connect(name), (client) => {
    const listing = Effect.map(partitionsOf(client, topics), (added) => ({ added }))
    return Stream.fromEffectSchedule(listing, Schedule.spaced(LISTING_INTERVAL))
  }))
  return Source.make<A, Position, ConnectorError, Cluster>({
    name,
    schema,
    position: Position,
    partitions,
    ...follow && { endless: true, watch: () => listings },
    read: readingFields<A, ConnectorError, Cluster, Position>((
      name,
      { backlog = () => {}, fieldsRead, from, suspendsAtEnd = false }
    ) =>
      Stream.unwrap(Effect.gen(function*() {
        // Until the brokers say otherwise, it must not be taken for idle.
        backlog(1)
        const [topic, partition] = [name.slice(0, name.indexOf("/")), Number(name.slice(name.indexOf("/") + 1))]
        const client = yield* connect(`topic ${topic}, partition ${partition}`)
        const decode = decoderAt({ name, topic, partition, fieldsRead })
        return read({ client, topic, partition, follow, suspendsAtEnd, decode, backlog }, from)
      }))
    )
  })
}
