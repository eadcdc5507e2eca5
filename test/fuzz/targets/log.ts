/** Starts a durable service on a damaged log, or on a checkpoint whose account of the log is damaged. */
import { Effect, Logger } from "effect"
import { Checkpoint } from "effect-dataflow"
import { decodePart, encodeEntry, type Entry } from "effect-dataflow/internal/driver/log/entries"
import { decode, type Manifest } from "effect-dataflow/internal/state/manifest"
import { ok } from "node:assert"
import { open } from "../../driver/board.ts"
import { mutate, overwrite, resealed } from "../mutate.ts"
import { fixture, judgeEffect, type Target } from "../target.ts"

const { entries } = decodePart(fixture("log-v1/log-000000003")) as { entries: ReadonlyArray<Entry> }
const written = (entries: ReadonlyArray<Entry>) => Buffer.concat(entries.map(encodeEntry))

/** The totals before the log, and after each of its entries. A log that is cut cannot be told from one that was torn. */
const histories = ["ada 300, bo 2", "ada 300, bo 2, zoë 3", "ada 300, bo 12, zoë 3"]

export default ((random) => {
  const [manifest, segment] = [fixture("log-v1/checkpoint-000000002"), fixture("log-v1/segment-1000000002")]
  const own = (decode(manifest) as Manifest).states.filter(({ kind }) => kind === "log")
    .flatMap(({ segments }) => segments.flat()).map(({ inline }) => inline ?? segment)
  const [at, damage] = [random.below(entries.length), random.pick(["bytes", "entry", "entry", "checkpoint"])]
  if (damage === "checkpoint") overwrite(random.pick(own), random)
  const log = damage === "bytes"
    ? mutate(written(entries), random)
    : written(
      damage === "entry" ? entries.with(at, { ...entries[at], body: mutate(entries[at].body, random) }) : entries
    )

  const store = Checkpoint.memoryStore()
  const start = Effect.flatMap(
    store.acquire,
    (lease) =>
      Effect.all([
        lease.write(2, resealed(manifest)),
        lease.write(1_000_000_002, resealed(segment)),
        lease.log!.append(3, 0, log)
      ])
  ).pipe(
    Effect.scoped,
    Effect.andThen(Effect.scoped(Effect.flatMap(open(), (app) => app.totals))),
    Effect.provide([Checkpoint.layer(store, { stopTimeout: 0 }), Logger.layer([])])
  )
  return judgeEffect(
    damage === "bytes" ? ["CheckpointError"] : ["CheckpointError", "OperatorError"],
    start,
    (totals) => {
      const found = Object.entries(totals).map((pair) => pair.join(" ")).sort().join(", ")
      ok(damage !== "bytes" || histories.includes(found), found)
    }
  )
}) satisfies Target
