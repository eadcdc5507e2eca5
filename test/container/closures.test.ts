import { Schema } from "effect"
import { Container } from "effect-dataflow"
import { expect, it } from "vitest"
import { projection } from "../../src/internal/container/closures.ts"
import { compileKernel, type Step } from "../../src/internal/container/kernel.ts"
import { layoutOfSchema } from "../../src/internal/container/layout.ts"
import { vectors } from "../../src/internal/container/vectors.ts"
import { random } from "../support/random.ts"
import { build, finish } from "./generate.ts"

const Row = Schema.Struct({
  a: Schema.Int,
  b: Schema.Number,
  bé: Schema.Int,
  note: Schema.optionalKey(Schema.NullOr(Schema.String)),
  tags: Schema.Array(Schema.Int)
})
const whole = Object.keys(Row.fields)
const rowAt = (a: number) => ({ a, b: a / 2, bé: 3 * a, ...a % 3 === 0 ? {} : { note: a % 2 ? null : "n" }, tags: [a] })

/** From text, so that no compiler respells it. */
// oxlint-disable-next-line typescript/no-implied-eval
const closure = (source: string) => new Function(`return ${source}`)()

const closures: ReadonlyArray<readonly [source: string, fields: ReadonlyArray<string>]> = [
  ["({ a }) => a % 3", ["a"]],
  ["({b:x,a,})=>a+x", ["a", "b"]],
  ["({ note }) => note === undefined ? 0 : note?.length ?? 7", ["note"]],
  ["row => row.a <= 9 && row.b >= 1 ? 1 : 0", ["a", "b"]],
  ["(r) => `${r.a}`.length", ["a"]],
  ["(row) => 1", []],
  ["({ a, ...rest }) => a + rest.b", whole],
  ["({ note = 5 }) => +(note === 5)", whole],
  ["({ ['a']: x }) => x", whole],
  ["({ tags }) => tags.push(1)", whole],
  ["(row) => row.tags.push(1)", whole],
  ["(row) => row.a + Object.keys(row).length", whole],
  ["(row) => row.a + row['b']", whole],
  ["(row) => row.a + row?.b", whole],
  ["(row) => row.a + row\n.b", whole],
  ["(row) => row.a + ({ ...row }).b", whole],
  ["(row) => row.b + row.bé", whole],
  ["(row) => row.a + \\u0072ow.b", whole],
  ["(row) => row.a + eval('r' + 'ow.b')", whole],
  ["(row) => +row.hasOwnProperty('note')", whole],
  ["(row) => row.a = 4", whole],
  ["(row) => row.a >>= 1", whole],
  ["(row) => ++row.a", whole],
  ["(row) => [() => row.a].length", whole],
  ["(row) => [{ get a() { return row.a } }].length", whole],
  ["(row) => { for (row.a of [2]); return 1 }", whole],
  ["function ({ a }) { return a + arguments[0].b }", whole],
  ["((row) => row.a).bind()", whole]
]

it("loads for a closure only the fields that it can read", () => {
  const { root } = layoutOfSchema(Row)
  for (const [source, fields] of closures) {
    const part = projection(root, closure(source))
    expect(part._tag === "Struct" && part.fields.map(({ name }) => name), source).toEqual(fields)
  }
})

it("gives from columns what the closures give from whole records, in batches of any length", () => {
  for (let seed = 0; seed < 300; seed++) {
    const rng = random(seed)
    const options = Container.makeOptions({ batchSize: rng.pick([3, 5, 64]) })
    const pick = () => closure(rng.pick(closures)[0])
    const [filters, selects] = [rng.list(2, pick), [pick(), pick()]]
    const selectors = [...selects.map((select) => ({ select, numeric: true })), { select: "a", numeric: true }]
    const steps: Array<Step> = [...filters.map((f) => ({ _tag: "Filter", f } as const)), { _tag: "Select", selectors }]
    const [from, to] = [Container.columnar(Row, options), vectors(selectors)(undefined, options)]
    const [kernel, builder, length] = [compileKernel(from, steps, to), to.builder!(), rng.below(40)]
    const rows = () => Array.from({ length }, (_, a) => rowAt(a))
    for (const batch of build(from, rows())) while (!kernel.run(batch, builder));
    const expected = rows().filter((row) => filters.every((f) => f(row))).map((
      row
    ) => [...selects.map((f) => f(row)), row.a])
    expect(finish(builder).flatMap(to.read!), `seed ${seed}`).toEqual(expected)
  }
})
