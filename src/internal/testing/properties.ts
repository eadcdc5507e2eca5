/** Properties of whole dataflows, checked in the simulator on generated inputs. */
import * as Arbitrary from "effect/Arbitrary"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Formatter from "effect/Formatter"
import type * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import * as Timestamp from "../../Timestamp.ts"
import * as Value from "../../Value.ts"
import { layerArray, layerColumnar } from "../container/index.ts"
import { type Epoch, runCollectEpochs } from "../driver/index.ts"
import type { Stream } from "../engine/graph/index.ts"
import { formatTime } from "../engine/progress/index.ts"
import { millisGetter } from "../operators/record/index.ts"
import { getterOf } from "../value/index.ts"
import { between, byEventTime, fromTimedInput, stamped, type TimedInput, timedInput } from "./inputs.ts"
import { type Breach, check, type CheckOptions, type LawError } from "./laws.ts"
import { simulate, type SimulatorOptions } from "./simulator.ts"
import { strictly } from "./strict.ts"

/** What a dataflow is tried on. */
export interface PropertyOptions<A> extends CheckOptions, Pick<SimulatorOptions, "maxSteps"> {
  /** The default is `timedInput` of the Schema. */
  readonly inputs?: Arbitrary.Arbitrary<TimedInput<A>> | undefined
  /** Container Layers by name. The default is arrays and columns. */
  readonly containers?: Readonly<Record<string, Layer.Layer<never>>> | undefined
  /**
   * The field that holds each record's event time. The input then has event time, as a source's does, and since its
   * timestamps are only lower bounds, all results are compared together and not time by time.
   */
  readonly eventTime?: keyof A & string | undefined
}

type Describe<A, B, E, R> = (input: Stream<A>) => Stream<B, E, R>

interface Deployment extends SimulatorOptions {
  readonly container: Layer.Layer<never>
}

const batchSizes = [2048, 8, 3, 2, 1]

/** One epoch for each time that has records, earliest first. */
const merge = <A>(batches: Iterable<Epoch<A>>): Array<Epoch<A>> => {
  const byTime = new Map<number, Array<A>>()
  for (const { records, time } of batches) {
    if (records.length > 0) byTime.set(time, (byTime.get(time) ?? []).concat(records))
  }
  return [...byTime].map(([time, records]) => ({ time, records })).sort((a, b) =>
    Timestamp.number.compare(a.time, b.time)
  )
}

/** The first time at which the records differ, as multisets. */
const difference = <B>(
  schema: Schema.Schema<B> | undefined,
  expected: ReadonlyArray<Epoch<B>>,
  found: ReadonlyArray<Epoch<B>>,
  timed: boolean
): string | undefined => {
  const order = Value.order(schema)
  const timeOf = (epoch: Epoch<B>): number => timed ? epoch.time : 0
  for (const time of new Set(merge([...expected, ...found]).map(timeOf))) {
    const [wanted, got] = [expected, found].map((epochs) =>
      epochs.filter((epoch) => timeOf(epoch) === time).flatMap(({ records }) => records).sort(order)
    )
    if (wanted.length === got.length && wanted.every((record, i) => order(record, got[i]) === 0)) continue
    return `${timed ? `at time ${formatTime(time)}` : "in all"}, expected ${Formatter.format(wanted)} but got ${
      Formatter.format(got)
    }`
  }
  return undefined
}

const run = <B, E, R>(
  stream: Stream<B, E, R>,
  deployment: Deployment
): Effect.Effect<Array<Epoch<B>>, unknown, R> =>
  simulate(Effect.provide(strictly(runCollectEpochs(stream)), deployment.container), deployment)

const checkDataflow = <A, B, E, R>(
  law: string,
  schema: Schema.Schema<A>,
  dataflow: Describe<A, B, E, R>,
  options: PropertyOptions<A>,
  expect: (epochs: Array<Epoch<A>>) => Effect.Effect<Iterable<Epoch<B>>, unknown, R>
): Effect.Effect<void, LawError, R> =>
  Effect.suspend(() => {
    const { containers = { array: layerArray, columnar: layerColumnar }, eventTime, maxSteps } = options
    const names = Object.keys(containers)
    if (names.length === 0) return Effect.die(new RangeError("`containers` must list at least one Layer"))
    const cases = Arbitrary.all({
      input: options.inputs ?? timedInput(schema),
      container: Arbitrary.map(between(0, names.length - 1), (index) => names[index]),
      workers: between(1, 4),
      batchSize: Arbitrary.map(between(0, batchSizes.length - 1), (index) => batchSizes[index]),
      seed: between(0, 2 ** 31 - 1)
    })
    const timeOf = eventTime === undefined ? undefined : millisGetter(schema, eventTime, getterOf(eventTime))
    const breach = (reason: string): Effect.Effect<never, Breach> => Effect.fail({ law, reason })
    return check(cases, options, ({ container, input, ...deployment }) =>
      Effect.gen(function*() {
        const expected = [...yield* expect(merge(timeOf === undefined ? input : byEventTime(input, timeOf)))]
        const played = timeOf === undefined ? input : stamped(input, timeOf, deployment.seed % 2 === 0)
        const stream = dataflow(fromTimedInput(played, { schema, eventTime }))
        const found = yield* run(stream, { ...deployment, maxSteps, container: containers[container] })
        return difference(stream.schema, expected, found, eventTime === undefined)
      }).pipe(
        Effect.catchCause((cause) => Effect.succeed(`the run failed: ${String(Cause.squash(cause))}`)),
        Effect.flatMap((reason) => reason === undefined ? Effect.void : breach(reason))
      ))
  })

/**
 * Checks that each time has the same records, in any order, whatever the container, the number of workers, the batch
 * boundaries and the schedule. The reference is one worker with arrays, given the input in order of time. Every
 * batch that has a Schema goes through its codec, and its records are frozen, so a closure that changes one fails.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Testing from "effect-dataflow/Testing"
 *
 * const check = Testing.sameEverywhere(Schema.Int, (numbers) => Stream.distinct(numbers), { runs: 10 })
 * console.log(await Effect.runPromise(Effect.isSuccess(check))) // => true
 * ```
 */
export const sameEverywhere = <A, B, E, R>(
  schema: Schema.Schema<A>,
  dataflow: (input: Stream<A>) => Stream<B, E, R>,
  options: PropertyOptions<NoInfer<A>> = {}
): Effect.Effect<void, LawError, R> => {
  const reference = { container: layerArray, workers: 1, batchSize: 2048, seed: 0, maxSteps: options.maxSteps }
  const expect = (epochs: TimedInput<A>) =>
    run(dataflow(fromTimedInput(epochs, { schema, eventTime: options.eventTime })), reference)
  return checkDataflow("the dataflow gives the same results everywhere", schema, dataflow, options, expect)
}

/**
 * Checks that each time has the records that `model` gives, in any order, whatever the container, the number of
 * workers, the batch boundaries and the schedule. The model is given each time that has records, earliest first.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Testing from "effect-dataflow/Testing"
 *
 * const check = Testing.agreesWith(
 *   Schema.Int,
 *   (numbers) => Stream.count(numbers),
 *   (epochs) => epochs.map(({ records, time }) => ({ time, records: [records.length] })),
 *   { runs: 10 }
 * )
 * console.log(await Effect.runPromise(Effect.isSuccess(check))) // => true
 * ```
 */
export const agreesWith = <A, B, E, R>(
  schema: Schema.Schema<A>,
  dataflow: (input: Stream<A>) => Stream<B, E, R>,
  model: (epochs: ReadonlyArray<Epoch<A>>) => Iterable<Epoch<NoInfer<B>>>,
  options: PropertyOptions<NoInfer<A>> = {}
): Effect.Effect<void, LawError, R> =>
  checkDataflow(
    "the dataflow agrees with its model",
    schema,
    dataflow,
    options,
    (epochs) => Effect.sync(() => model(epochs))
  )
