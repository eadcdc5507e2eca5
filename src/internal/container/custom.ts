/** Containers and builders that are made from a few functions. */
import type * as Schema from "effect/Schema"
import type { Definition } from "../../Container.ts"
import * as Key from "../../Key.ts"
import { misfit } from "../value/index.ts"
import { partitionRecords, recordsCodec } from "./array.ts"
import { Batcher, RecordsBuilder } from "./batcher.ts"
import { Format, readHeader, writeHeader } from "./codec.ts"
import { groupRows } from "./gather.ts"
import { compileKernel } from "./kernel.ts"
import { layoutOfSchema } from "./layout.ts"
import type { Options } from "./options.ts"
import type { Buildable, Builder, Container, Countable, Encodable, Minimal } from "./types.ts"

export const make = <A, C>(
  schema: Schema.Schema<A> | undefined,
  options: Options,
  definition: Definition<A, C>
): Container<A, C> => {
  for (const [one, other] of [["encode", "decode"], ["retain", "release"]] as const) {
    if ((definition[one] === undefined) !== (definition[other] === undefined)) {
      throw new TypeError(`the container "${definition.name}" must give both ${one} and ${other}, or neither`)
    }
  }
  const { count, name, read, release = ignore, retain = ignore, view } = definition
  const codec = recordsCodec(schema, options.allocator)
  const fromRecords = "fromRecords" in definition ? definition.fromRecords : throughBuilder(definition)
  return {
    name,
    count,
    read,
    retain,
    release,
    ...view && { view },
    builder: definition.builder ??
      (() => new RecordsBuilder(schema && layoutOfSchema(schema), options.batchSize, fromRecords, release)),
    partition: definition.partition
      ?? ((batch, targets, parts) =>
        partitionRecords(read(batch), targets, parts).map((part) => part && fromRecords(part))),
    encode: definition.encode ?? ((batch, writer) => codec.encode(read(batch), writer)),
    decode: definition.decode ?? ((reader) => fromRecords(codec.decode(reader)))
  }
}

const ignore = (): void => {}

const throughBuilder = <A, C>(definition: Countable<C> & Buildable<A, C>) => (records: ReadonlyArray<A>): C => {
  const builder = definition.builder()
  for (const record of records) builder.push(record)
  const batch = builder.finish()
  if (batch === undefined || definition.count(batch) !== records.length) {
    builder.release()
    throw new RangeError(
      `the builder of "${definition.name}" cannot put ${records.length} records in one container: give fromRecords too`
    )
  }
  return batch
}

export const convert = <A, C, D>(from: Minimal<A, C>, to: Countable<D> & Buildable<A, D>): (batch: C) => Array<D> => {
  const kernel = compileKernel(from, [], to)
  return (batch) => {
    const builder = to.builder()
    try {
      while (!kernel.run(batch, builder)) continue
      const converted: Array<D> = []
      for (let next = builder.finish(); next !== undefined; next = builder.finish()) converted.push(next)
      return converted
    } finally {
      builder.release()
    }
  }
}

export const counted = <A>(
  _schema: Schema.Schema<A> | undefined,
  options: Options
): Omit<Container<A, number>, "read" | "view"> => ({
  name: "counted",
  count: (count) => count,
  builder: () => new CountBuilder(options.batchSize),
  partition: (count, targets, parts) => {
    const { starts } = groupRows(targets, count, parts)
    return Array.from({ length: parts }, (_, part) => starts[part + 1] - starts[part] || undefined)
  },
  ...countCodec,
  retain: ignore,
  release: ignore
})

const countCodec: Encodable<number> = {
  encode: (count, writer) => writeHeader(writer, Format.count, count),
  decode: (reader) => readHeader(reader, Format.count, 0)
}

class CountBuilder extends Batcher<unknown, number> {
  private count: number = 0

  get length(): number {
    return this.count
  }

  push(): void {
    this.count++
    this.settle()
  }

  protected seal(): number {
    const count = this.count
    this.count = 0
    return count
  }

  protected discardOpen(): void {
    this.count = 0
  }

  protected discard(): void {}
}

export const consolidating = <A, C>(
  inner: Builder<readonly [A, number], C>,
  options?: { readonly schema?: Schema.Schema<A> | undefined; readonly capacity?: number | undefined }
): Builder<readonly [A, number], C> => {
  const capacity = options?.capacity ?? 8192
  const index = Key.index(options?.schema)
  let diffs: Array<number> = []
  const flush = (): void => {
    try {
      index.forEach((record, id) => {
        if (diffs[id] !== 0) inner.push([record, diffs[id]])
      })
    } finally {
      forget()
    }
  }
  const forget = (): void => {
    index.clear()
    diffs = []
  }
  return {
    push: ([record, diff]) => {
      if (!Number.isSafeInteger(diff)) throw misfit("an integer difference", diff)
      const id = index.intern(record)
      const sum = (diffs[id] ?? 0) + diff
      if (!Number.isSafeInteger(sum)) throw misfit("a sum of differences within 53 bits", sum)
      diffs[id] = sum
      if (index.size >= capacity) flush()
    },
    take: () => inner.take(),
    finish: () => {
      if (index.size > 0) flush()
      return inner.finish()
    },
    release: () => {
      forget()
      inner.release()
    }
  }
}
