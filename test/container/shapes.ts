/** Properties over Schemas of every kind. They run under vitest, and again where code generation is forbidden. */
import { Schema } from "effect"
import { Container, Key, Value, Wire } from "effect-dataflow"
import { compileKernel, type Step } from "effect-dataflow/internal/container/kernel"
import { layoutOfSchema } from "effect-dataflow/internal/container/layout"
import { compileRouter } from "effect-dataflow/internal/container/route"
import { vectors } from "effect-dataflow/internal/container/vectors"
import { deepStrictEqual } from "node:assert"
import { random } from "../support/random.ts"
import { exactly, generateRow, generateSchema } from "../support/schemas.ts"
import { build, finish, kinds } from "./generate.ts"

/** A container of a user's own, which keeps whatever it is given. */
export const boxed: Container.Factory = <A>(schema: Schema.Schema<A>, options: Container.Options) =>
  Container.make(schema, options, {
    name: "boxed",
    count: (box: { records: ReadonlyArray<A> }) => box.records.length,
    read: (box) => box.records,
    fromRecords: (records) => ({ records })
  })

const spell = (records: ReadonlyArray<unknown>) => records.map((record) => exactly(record))

/** Building, partitioning, the wire and a fused loop each give back exactly what went in. */
export const givesBack = (seed: number) => {
  const rng = random(seed)
  const { schema, value } = generateSchema(rng, { depth: 3 })
  const records = rng.list(40, value)
  const options = Container.makeOptions({ batchSize: rng.pick([1, 7, 2048]) })
  const [from, to] = [rng.pick([...kinds, boxed])(schema, options), rng.pick([...kinds, boxed])(schema, options)]
  const same = (found: ReadonlyArray<unknown>, expected = records) =>
    deepStrictEqual(spell(found), spell(expected), `seed ${seed}`)
  const batches = build(from, records)
  same(batches.flatMap((batch) => from.read(batch)))
  const odd = batches.flatMap((batch) => {
    const parts = from.partition(batch, Uint16Array.from({ length: from.count(batch) }, (_, row) => row % 2), 2)
    if (parts[1] === undefined) return []
    const writer = new Wire.Writer()
    from.encode(parts[1], writer)
    return to.read(to.decode(new Wire.Reader(writer.written())))
  })
  same(odd, records.filter((_, at) => at % options.batchSize % 2 === 1))
  const steps: Array<Step> = [
    { _tag: "Map", f: (record) => record },
    { _tag: "Conform", layout: layoutOfSchema(schema) }
  ]
  const [kernel, builder] = [compileKernel(from, steps, to), to.builder()]
  for (const batch of batches) while (!kernel.run(batch, builder)) continue
  same(finish(builder).flatMap((batch) => to.read(batch)))
}

type Row = Record<string, unknown>

/** Selecting and routing by a field agree with reading it from each record, in a struct, a class or a union of two. */
export const fieldsAgree = (seed: number) => {
  const rng = random(seed)
  const [row, part] = [generateRow(rng, 2, { depth: 1 }), generateSchema(rng, { depth: 1 })]
  const isUnion = rng.below(3) === 0
  const schema = isUnion
    ? Schema.TaggedUnion({ A: { c0: part.schema }, B: { other: Schema.Int, c0: part.schema } })
    : row.schema as Schema.Codec<Row>
  const pool = rng.list(12, (): Row =>
    !isUnion
      ? row.value() as Row
      : rng.below(2) === 0
      ? { _tag: "A", c0: part.value() }
      : { _tag: "B", other: 1, c0: part.value() })
  const records = pool.length === 0 ? [] : Array.from({ length: rng.pick([5, 300]) }, () => rng.pick(pool))
  const options = Container.makeOptions()
  const from = rng.pick(kinds)(schema as Schema.Codec<Row>, options)
  const selectors = [{ select: "c0", coded: true }, { select: ["c0"] }]
  const to = vectors(selectors)(undefined, options)
  const [kernel, builder] = [compileKernel(from, [{ _tag: "Select", selectors }], to), to.builder!()]
  const [route, key] = [
    compileRouter(from, schema as Schema.Codec<Row>, "c0"),
    Key.resolve("c0", schema as Schema.Codec<Row>)
  ]
  const targets = new Uint16Array(records.length)
  for (const batch of build(from, records)) {
    route(batch, 5, targets)
    while (!kernel.run(batch, builder)) continue
  }
  const selected = finish(builder).flatMap((batch) => to.read!(batch))
  deepStrictEqual(spell(selected), spell(records.map(({ c0 }) => [c0, { c0 }])), `seed ${seed}`)
  deepStrictEqual([...targets], records.map(({ c0 }) => Key.owner(Value.hash(key.schema)(c0), 5)), `seed ${seed}`)
}
