/** What an earlier version left on a server must still be understood. */
import { headers } from "@nats-io/transport-node"
import { Effect, Schema, Stream as EffectStream } from "effect"
import * as CheckpointSql from "effect-dataflow/CheckpointSql"
import * as Nats from "effect-dataflow/node/Nats"
import * as Postgres from "effect-dataflow/Postgres"
import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { expectedTotals, Total } from "./entry.ts"
import { makeStream } from "./jetstream.ts"
import { makeDatabase } from "./support.ts"

const fixture = (name: string) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url), "utf8")

it("resumes from version 1 of the tables", async () => {
  const { query, run, totals } = await makeDatabase()
  for (const statement of fixture("postgres-v1.sql").trim().split(";\n")) await query(statement)
  const sink = Postgres.sink("totals", Total)
  const from = { version: 1, run: "fixture", chunks: 2 }
  expect(Schema.is(sink.state!)(from)).toBe(true)
  await run(Effect.scoped(Effect.gen(function*() {
    const lease = yield* CheckpointSql.store("job").acquire
    expect([lease.epoch, yield* lease.list, yield* lease.read(2)]).toEqual([5, [2], Uint8Array.of(1, 2, 255)])
    yield* (yield* sink.open({ from, checkpointed: true, epoch: lease.epoch })).commit(from)
  })))
  expect([await totals(), await query("SELECT * FROM dataflow_staged")]).toEqual([expectedTotals(2), []])
})

it("resumes from version 1 of the ledger, the header, the state and the position", async () => {
  const { ledger, position, published, state } = JSON.parse(fixture("nats-v1.json"))
  const { manager, name, read, run } = await makeStream()
  const [source, sink] = [Nats.source(name, Schema.Int, { follow: false }), Nats.sink(`${name}.a`, Schema.Int)]
  expect([Schema.is(sink.state!)(state), Schema.is(source.position!)(position)]).toEqual([true, true])
  const open = (from: unknown) => Effect.scoped(sink.open({ from, checkpointed: true, epoch: 5 }))
  await run(open(undefined))
  const marks = headers()
  marks.set(published.header, published.value)
  await manager.jetstream().publish(`${name}.a`, published.data, { headers: marks })
  await manager.jetstream().publish(ledger.subject, JSON.stringify(ledger.entry))

  await run(Effect.flatMap(open(state), (writer) => writer.commit(state)))
  expect(await read("a")).toEqual([10, 11, 12])
  const chunks = await run(EffectStream.runCollect(source.read(">", { from: position })))
  expect(chunks.flatMap((chunk) => "records" in chunk ? chunk.records : [])).toEqual([11])
})
