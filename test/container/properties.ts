/** Properties over generated Schemas. They run under vitest, and again where code generation is forbidden. */
import * as Container from "effect-dataflow/Container"
import { compileKernel, type Step } from "effect-dataflow/internal/container/kernel"
import { compileRouter } from "effect-dataflow/internal/container/route"
import { vectors } from "effect-dataflow/internal/container/vectors"
import { containerLaws } from "effect-dataflow/internal/testing/containerLaws"
import * as Key from "effect-dataflow/Key"
import * as Value from "effect-dataflow/Value"
import * as Arbitrary from "effect/Arbitrary"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { deepStrictEqual } from "node:assert"
import { random } from "../support/random.ts"
import { build, finish, generate, kinds, names } from "./generate.ts"

export const lawsHold = async (seed: number) => {
  const { schema, value } = generate(random(seed), 3)
  const pool = Array.from({ length: 20 }, value)
  const records = Arbitrary.map(
    Arbitrary.schema(Schema.Int.check(Schema.isBetween({ minimum: 0, maximum: 19 }))),
    (at) => pool[at]
  )
  for (const kind of kinds) {
    await Effect.runPromise(containerLaws(schema, (_, options) => kind(schema, options), { runs: 3, seed, records }))
  }
}

const scenario = (seed: number) => {
  const rng = random(seed)
  const { schema: inner, value } = generate(rng, 2)
  const name = rng.pick(names)
  const schema = Schema.Struct({ id: Schema.Int, tag: Schema.String, [name]: inner }) as Schema.Codec<Row>
  const records = rng.list(120, (id): Row => ({ id, tag: `t${rng.below(4)}`, [name]: value() }))
  const options = () => Container.makeOptions({ batchSize: rng.pick([1, 3, 40, 2048]) })
  return { rng, name, schema, records, options }
}

type Row = { readonly id: number; readonly tag: string; readonly [name: string]: unknown }

const stepChoices = (seen: Array<number>): ReadonlyArray<Extract<Step, { f: unknown }>> => [
  { _tag: "Map", f: (row: Row, ...rest: Array<unknown>) => ({ ...row, id: row.id + 1 + rest.length }) },
  { _tag: "Filter", f: (row: Row) => row.id % 3 },
  { _tag: "Inspect", f: (row: Row) => void seen.push(row.id) },
  { _tag: "FlatMap", f: (row: Row) => Array.from({ length: row.id % 4 }, (_, id) => ({ ...row, id })) },
  { _tag: "FlatMap", f: (row: Row) => new Set([row, { ...row, id: 7 }]) }
]

export const kernelAgrees = (seed: number) => {
  const { name, options, records, rng, schema } = scenario(seed)
  const choices = rng.list(4, () => rng.below(5))
  const [seen, expectedSeen]: Array<Array<number>> = [[], []]
  const naive = (row: Row, at: number): Array<Row> => {
    if (at === choices.length) return [row]
    const { _tag, f } = stepChoices(expectedSeen)[choices[at]]
    const result = f(row as never)
    const next = { Map: [result], Filter: result ? [row] : [], Inspect: [row], FlatMap: result }[_tag]
    return [...next as Iterable<Row>].flatMap((row) => naive(row, at + 1))
  }
  const steps: Array<Step> = choices.map((choice) => stepChoices(seen)[choice])
  let expected: Array<unknown> = records.flatMap((row) => naive(row, 0))
  const from = rng.pick(kinds)(schema, options())
  let to = rng.pick(kinds)(schema, options()) as Container.Minimal<unknown, unknown>
  if (rng.below(3) === 0) {
    const selectors = [
      { select: "id", numeric: true },
      { select: name, numeric: rng.pick([false, "usually"] as const) },
      { select: ["tag", name] },
      { select: (row: Row) => row.tag }
    ]
    steps.push({ _tag: "Select", selectors })
    expected = (expected as Array<Row>).map((row) => [row.id, row[name], { tag: row.tag, [name]: row[name] }, row.tag])
    to = rng.pick([vectors(selectors), Container.array])(undefined, options()) as typeof to
  }
  const kernel = compileKernel(from, steps, to)
  const builder = to.builder!()
  for (const batch of build(from, records)) while (!kernel.run(batch, builder)) continue
  deepStrictEqual(finish(builder).flatMap((batch) => to.read!(batch)), expected, `seed ${seed}`)
  deepStrictEqual(seen, expectedSeen)
}

export const routersAgree = (seed: number) => {
  const { name, options, records, rng, schema } = scenario(seed)
  const key = rng.pick<Key.Key<Row>>(["id", "tag", name, ["tag", "id"], [name, "tag"], (row) => row.id % 5])
  const peers = 1 + rng.below(7)
  const resolved = Key.resolve(key, schema)
  const expected = records.map((row) => Key.owner(Value.hash(resolved.schema)(resolved.get(row)), peers))
  for (const kind of kinds) {
    const container = kind(schema, options())
    const route = compileRouter(container, schema, key)
    const found = build(container, records).flatMap((batch) => {
      const targets = new Uint16Array(container.count(batch))
      route(batch, peers, targets)
      return [...targets]
    })
    deepStrictEqual(found, expected, `seed ${seed}`)
  }
}
