/** What an earlier version left on a server must still be understood. */
import { headers } from "@nats-io/transport-node"
import { Effect, Schema, Stream as EffectStream } from "effect"
import * as CheckpointSql from "effect-dataflow/CheckpointSql"
import { connect } from "effect-dataflow/internal/io/sql/database"
import { Board } from "effect-dataflow/node/internal/cluster/board"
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

it("reads version 1 of the tables of the log and of a cluster's attempts, and adds to the log", async () => {
  const { query, run } = await makeDatabase()
  for (const statement of fixture("postgres-log-v1.sql").trim().split(";\n")) await query(statement)
  await run(Effect.scoped(Effect.gen(function*() {
    const log = (yield* CheckpointSql.store("job").acquire).log!
    yield* log.append(5, 0, Uint8Array.of(9))
    const parts = yield* Effect.forEach((yield* log.list).toSorted((a, b) => a - b), (part) => log.read(part))
    expect(parts.map((bytes) => [...bytes])).toEqual([[1, 2, 255], [7], [9]])
    expect(yield* new Board(yield* connect("fixture"), "job").read())
      .toMatchObject({
        session: "fixture",
        runners: ["127.0.0.1:1"],
        ports: { 0: 2 },
        ended: true,
        failure: "it threw"
      })
  })))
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
