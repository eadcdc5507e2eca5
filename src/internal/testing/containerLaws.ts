/** The laws of containers and builders, as property checks over generated records, batch sizes and routings. */
import * as Arbitrary from "effect/Arbitrary"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import type * as Schema from "effect/Schema"
import { DecodeError } from "../../DataflowError.ts"
import * as Wire from "../../Wire.ts"
import {
  Allocator,
  type Builder,
  defaultPolicy,
  type Kind,
  makeOptions,
  Meter,
  type Minimal
} from "../container/index.ts"
import { type Case, drawLargeCase, largeCases, smallCases } from "./containerCases.ts"
import { type Breach, check, LawError } from "./laws.ts"
import { describeDifference, same } from "./sameness.ts"

/** How hard to look for a counterexample. */
export interface LawOptions<A> {
  /** How many small cases are generated. The default is 100, and with fewer the largest cases are left out. */
  readonly runs?: number | undefined
  readonly seed?: string | number | undefined
  readonly replay?: string | undefined
  /** Where records come from, instead of the Schema. */
  readonly records?: Arbitrary.Arbitrary<A> | undefined
}

/** A case under way, on a fresh instance of the container. */
interface Trial<A, C> {
  readonly container: Minimal<A, C>
  readonly builder: () => Builder<A, C>
  readonly records: ReadonlyArray<A>
  readonly targets: ReadonlyArray<number>
  readonly parts: number
  readonly damage: number
}

type Law = <A, C>(trial: Trial<A, C>) => void

/** Checks that a container type's builder keeps count and order, never changes what it handed out, and leaks nothing. */
export const builderLaws = <A, C>(
  schema: Schema.Schema<A>,
  kind: Kind<A, C>,
  options?: LawOptions<A>
): Effect.Effect<void, LawError> => checkLaws(schema, kind, options ?? {}, ofBuilders)

/**
 * Checks the builder's laws, and those of every other capability that the container type has.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Container } from "effect-dataflow"
 * import * as Testing from "effect-dataflow/Testing"
 *
 * const check = Testing.containerLaws(Schema.String, Container.columnar, { runs: 4 })
 * console.log(await Effect.runPromise(Effect.isSuccess(check))) // => true
 * ```
 */
export const containerLaws = <A, C>(
  schema: Schema.Schema<A>,
  kind: Kind<A, C>,
  options?: LawOptions<A>
): Effect.Effect<void, LawError> => checkLaws(schema, kind, options ?? {}, { ...ofBuilders, ...ofContainers })

/** The `replay` of a large case: its position and its seed. */
const largeReplay = /^large:(\d+):(.*)$/s

const checkLaws = <A, C>(
  schema: Schema.Schema<A>,
  kind: Kind<A, C>,
  options: LawOptions<A>,
  laws: Readonly<Record<string, Law>>
): Effect.Effect<void, LawError> =>
  Effect.gen(function*() {
    const { records, replay, runs = 100 } = options
    const record = records ?? Arbitrary.schema(schema) as Arbitrary.Arbitrary<A>
    const holds = (input: Case<A>): Effect.Effect<void, Breach> => {
      for (const [law, tryLaw] of Object.entries(laws)) {
        try {
          runTrial(schema, kind, input, tryLaw)
        } catch (error) {
          return Effect.fail({ law, reason: error instanceof Error ? error.message : String(error) })
        }
      }
      return Effect.void
    }
    const [, replayed, seed = String(options.seed ?? (yield* Random.nextInt))] = largeReplay.exec(replay ?? "") ?? []
    if (replayed === undefined) yield* check(smallCases(record), options, holds)
    for (const [at, large] of largeCases.entries()) {
      if (replay === undefined ? runs < large.leastRuns : replayed !== String(at)) continue
      const counterexample = `${large.name}, in batches of ${large.batchSize}`
      yield* drawLargeCase(large, record, records === undefined ? schema : undefined, seed).pipe(
        Effect.mapError((error): Breach => ({ law: "cases can be generated", reason: String(error) })),
        Effect.flatMap(holds),
        Effect.mapError((breach) => new LawError({ ...breach, counterexample, replay: `large:${at}:${seed}` }))
      )
    }
  })

const runTrial = <A, C>(schema: Schema.Schema<A>, kind: Kind<A, C>, input: Case<A>, law: Law): void => {
  const { batchSize, checking, damage, parts, pushes } = input
  const meter = new Meter()
  const container = kind(schema, {
    ...makeOptions({ batchSize }),
    allocator: new Allocator({ ...defaultPolicy, checking }, meter)
  })
  if (container.builder === undefined) throw new Error("without a builder, no container can be made to check")
  const records = pushes.flatMap(({ record, repeat }) => new Array<A>(repeat).fill(record))
  const targets = pushes.flatMap(({ repeat, target }) =>
    Array.from({ length: repeat }, (_, i) => (target + (i >> 1)) % parts)
  )
  law({ container, builder: () => container.builder!(), records, targets, parts, damage })
  if (meter.liveBatches !== 0 || meter.liveBytes !== 0) {
    throw new Error(`${meter.liveBatches} batches and ${meter.liveBytes} bytes are still held after every release`)
  }
}

const expectRecords = <A, C>(container: Minimal<A, C>, batches: ReadonlyArray<C>, expected: ReadonlyArray<A>): void => {
  const found = container.read && batches.flatMap((batch) => container.read!(batch))
  if (found !== undefined && !same(found, expected)) throw new Error(describeDifference(expected, found))
  const count = batches.reduce((sum, batch) => sum + container.count(batch), 0)
  if (count !== expected.length) throw new Error(`${expected.length} records are counted as ${count}`)
}

const drain = <A, C>(builder: Builder<A, C>, records: ReadonlyArray<A>, eagerly: boolean): Array<C> => {
  const batches: Array<C> = []
  for (const record of records) {
    builder.push(record)
    const full = eagerly ? builder.take() : undefined
    if (full !== undefined) batches.push(full)
  }
  for (let batch = builder.finish(); batch !== undefined; batch = builder.finish()) {
    if (batches.push(batch) > records.length + 1) throw new Error("finish keeps giving containers")
  }
  return batches
}

const build = <A, C>(trial: Trial<A, C>, records: ReadonlyArray<A>): Array<C> => {
  const builder = trial.builder()
  const batches = drain(builder, records, trial.damage % 2 === 0)
  builder.release()
  return batches
}

const releaseAll = <A, C>({ container }: Trial<A, C>, batches: ReadonlyArray<C>): void =>
  batches.forEach((batch) => container.release?.(batch))

/** Builds and releases other records, which overwrites any memory that was given up too soon. */
const churn = <A, C>(trial: Trial<A, C>): void => releaseAll(trial, build(trial, trial.records.toReversed()))

/** Visits each batch of the records, with its position among them. The visitor releases the batch. */
const eachBatch = <A, C>(trial: Trial<A, C>, visit: (batch: C, start: number, end: number) => void): void => {
  let start = 0
  for (const batch of build(trial, trial.records)) visit(batch, start, start += trial.container.count(batch))
}

const ofBuilders: Record<string, Law> = {
  "a builder keeps count and order, and its containers never change": (trial) => {
    const builder = trial.builder()
    const reversed = trial.records.toReversed()
    const first = drain(builder, trial.records, trial.damage % 2 === 0)
    expectRecords(trial.container, first, trial.records)
    const second = drain(builder, reversed, true)
    builder.release()
    churn(trial)
    expectRecords(trial.container, first, trial.records)
    expectRecords(trial.container, second, reversed)
    releaseAll(trial, [...first, ...second])
  },
  "releasing a builder gives up all that it holds": (trial) => {
    const builder = trial.builder()
    for (const record of trial.records) builder.push(record)
    builder.release()
  }
}

const ofContainers: Record<string, Law> = {
  "a retained container, and records that were read, outlive a release": (trial) =>
    eachBatch(trial, (batch, start, end) => {
      const { container } = trial
      const expected = trial.records.slice(start, end)
      container.retain?.(batch)
      container.release?.(batch)
      if (start === 0) churn(trial)
      expectRecords(container, [batch], expected)
      const kept = container.read?.(batch) ?? expected
      container.release?.(batch)
      if (start === 0) churn(trial)
      if (!same(kept, expected)) throw new Error("records that were read changed after their container's release")
    }),
  "partition gives every record to exactly its part, in order": (trial) =>
    eachBatch(trial, (batch, start, end) => {
      const { container, parts, records, targets } = trial
      // The engine's array of targets is often longer than the batch.
      const split = container.partition?.(batch, Uint16Array.from(targets.slice(start, end).concat(0, 0)), parts)
      expectRecords(container, [batch], records.slice(start, end))
      container.release?.(batch)
      if (split === undefined) return
      if (start === 0) churn(trial)
      if (split.length > parts) throw new Error(`${parts} parts were asked for, and ${split.length} given`)
      for (let part = 0; part < parts; part++) {
        const found = split.slice(part, part + 1).filter((batch) => batch !== undefined)
        expectRecords(container, found, records.slice(start, end).filter((_, i) => targets[start + i] === part))
        releaseAll(trial, found)
      }
    }),
  "decode of encode is the same batch, and bad bytes give a DecodeError": (trial) =>
    eachBatch(trial, (batch, start, end) => {
      const { container } = trial
      if (container.encode === undefined || container.decode === undefined) return container.release?.(batch)
      const writer = new Wire.Writer()
      container.encode(batch, writer)
      container.release?.(batch)
      const bytes = writer.written()
      if (start === 0) decodeDamaged(trial, bytes)
      const reader = new Wire.Reader(bytes)
      const decoded = container.decode(reader)
      if (reader.remaining > 0) throw new Error(`decode left ${reader.remaining} of its bytes unread`)
      bytes.fill(0xaa)
      expectRecords(container, [decoded], trial.records.slice(start, end))
      container.release?.(decoded)
    })
}

const decodeDamaged = <A, C>({ container, damage }: Trial<A, C>, bytes: Uint8Array): void => {
  const flipped = bytes.slice()
  flipped[damage % bytes.length] ^= 1 << damage % 7
  for (const bad of [bytes.slice(0, damage % bytes.length), flipped]) {
    try {
      const batch = container.decode!(new Wire.Reader(bad))
      container.release?.(batch)
    } catch (error) {
      if (error instanceof DecodeError) continue
      throw new Error(`decoding damaged bytes threw ${String(error)}`, { cause: error })
    }
    if (bad.length < bytes.length) {
      throw new Error(`${bad.length} of ${bytes.length} bytes were decoded as a whole batch`)
    }
  }
}
