import { Effect, Schema } from "effect"
import { Container } from "effect-dataflow"
import { builderLaws, containerLaws } from "effect-dataflow/internal/testing/containerLaws"
import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { describe, expect, it } from "vitest"
import { kinds } from "./generate.ts"
import { lawsHold } from "./properties.ts"

const Row = Schema.Struct({ id: Schema.Int, tag: Schema.String, scores: Schema.Array(Schema.NullOr(Schema.Number)) })
const options = { runs: 30, seed: 1 }

it("holds for every built-in container over generated Schemas", async () => {
  for (let seed = 0; seed < Number(process.env.SEEDS ?? 100); seed++) await lawsHold(seed)
})

it("holds over Effect's own generated values, without a Schema, and for counts", async () => {
  for (const kind of kinds) await Effect.runPromise(containerLaws(Row, (_, given) => kind(Row, given), options))
  await Effect.runPromise(containerLaws(Row, (_, given) => Container.array(undefined, given), options))
  await Effect.runPromise(containerLaws(Row, Container.counted, options))
})

it("holds for a container derived by make", () =>
  Effect.runPromise(containerLaws(Schema.Int, (schema, given) =>
    Container.make(schema, given, {
      name: "doubles",
      count: (batch: Float64Array) => batch.length,
      read: (batch) => [...batch],
      fromRecords: (records) => Float64Array.from(records)
    }), options)))

it("holds, as do kernels and routers, where code generation is forbidden", async () => {
  const args = ["--disallow-code-generation-from-strings", "--import", "tsx", "test/container/forbidden.ts"]
  expect((await promisify(execFile)(process.execPath, args)).stdout).toBe("passed, canGenerate: false\n")
})

describe("planted bugs", () => {
  type Ints = Container.Container<number, ReadonlyArray<number>>
  const caught = (plant: (sound: Ints) => Partial<Ints>, laws = containerLaws) =>
    Effect.runPromise(Effect.flip(laws(Schema.Int, (schema, given): Ints => {
      const sound = Container.array(schema, Container.makeOptions({ batchSize: given.batchSize }))
      return { ...sound, ...plant(sound) }
    }, { seed: 1 })))

  it("catches a partition that drops a record, and shrinks the case", async () => {
    const error = await caught((sound) => ({
      partition: (batch, ...rest) => sound.partition(batch.slice(0, -1), ...rest)
    }))
    expect(error.law).toMatch(/^partition/)
    expect(error.reason).toBe("expected [0], but read []")
    expect(error.message).toContain("replay: ")
  })

  it("catches a builder that reuses a buffer too soon", async () => {
    const error = await caught((sound) => ({
      builder: () => {
        const [inner, buffer] = [sound.builder(), [] as Array<number>]
        const reuse = (batch?: ReadonlyArray<number>) => batch && (buffer.splice(0, Infinity, ...batch), buffer)
        return {
          preservesLength: true,
          push: (record) => inner.push(record),
          take: () => reuse(inner.take()),
          finish: () => reuse(inner.finish()),
          release: () => inner.release()
        }
      }
    }), builderLaws)
    expect(error.law).toMatch(/never change/)
  })

  it("catches a decoder that throws the wrong error", async () => {
    const error = await caught((sound) => ({
      decode: (reader) => {
        try {
          return sound.decode(reader)
        } catch {
          throw new RangeError("oops")
        }
      }
    }))
    expect(error.reason).toContain("RangeError: oops")
  })

  it("catches a leak", async () => {
    const leaky: Container.Kind<number, unknown> = (schema, given) => ({
      ...Container.columnar(schema, given),
      release: () => {}
    })
    expect((await Effect.runPromise(Effect.flip(builderLaws(Schema.Int, leaky, options)))).reason).toContain(
      "still held"
    )
  })
})
