/** Records that TypeScript lets through and their Schema does not describe meet the same fate everywhere. */
import { Effect, Schema } from "effect"
import { Stream } from "effect-dataflow"
import { expect, it } from "vitest"
import { everywhere } from "../../support/deployments.ts"

const Row = Schema.Struct({
  id: Schema.Int,
  note: Schema.optionalKey(Schema.String),
  kind: Schema.Literals(["a", "b"]),
  parts: Schema.Array(Schema.NullOr(Schema.Struct({ at: Schema.Tuple([Schema.Number, Schema.Boolean]) })))
})
const row: typeof Row.Type = { id: 1, kind: "a", parts: [null, { at: [0.5, true] }] }
const collect = (record: unknown) => Stream.runCollect(Stream.fromIterable([record as typeof row], { schema: Row }))

it.each([
  ["an extra field", { ...row, extra: 1 }],
  ["an extra field deep inside", { ...row, parts: [null, { at: [0.5, true], extra: 1 }] }],
  ["fields in another order", { parts: row.parts, kind: row.kind, id: row.id }]
])(
  "a record with %s comes out as its Schema describes it",
  (_, record) =>
    everywhere(() => Effect.map(collect(record), (got) => expect(JSON.stringify(got)).toBe(JSON.stringify([row]))))
)

it.each([
  [{ ...row, id: 1.5 }, "id: expected an integer"],
  [{ ...row, kind: "c" }, "kind: expected one of"],
  [{ id: 1, note: 2, kind: "a", parts: [] }, "note: expected a string"],
  [{ id: 1, kind: "a" }, "parts: the field is missing"],
  [{ ...row, parts: [{ at: [0.5, 1] }] }, "parts[0].at[1]: expected a boolean"],
  [null, "expected an object"]
])(
  "%j is refused",
  (record, reason) =>
    everywhere(() => Effect.map(Effect.flip(collect(record)), (error) => expect(error.message).toContain(reason)))
)

it("arrays carry a record that fits as it is", async () => expect((await Effect.runPromise(collect(row)))[0]).toBe(row))
