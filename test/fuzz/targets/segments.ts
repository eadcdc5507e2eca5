/**
 * Resumes from a checkpoint whose states were changed before its checksums were taken. The output may then be anything, but
 * the run must end, or fail with a typed error.
 */
import { Effect, Logger } from "effect"
import { Checkpoint, Stream, Worker } from "effect-dataflow"
import { decode, type Manifest } from "effect-dataflow/internal/state/manifest"
import { readdirSync } from "node:fs"
import { basename } from "node:path"
import * as kinds from "../../state/kinds.ts"
import { folders, inputs, listSink, programs } from "../../state/stored.ts"
import type { Random } from "../../support/random.ts"
import { overwrite, resealed } from "../mutate.ts"
import { fixture, judgeEffect, type Target } from "../target.ts"

/** The positions are left alone, since it is the tests' own sources that would make sense of them. */
const statesIn = (manifest: Uint8Array) =>
  (decode(manifest) as Manifest).states.filter(({ state }) => !/position|partition/.test(state))
    .flatMap(({ segments }) => segments.flat()).flatMap(({ inline }) => inline?.length ? [inline] : [])

const builtIn = (random: Random) => {
  const version = random.pick([1, 2] as const)
  const name = basename(random.pick(readdirSync(folders[version])), ".bin")
  const manifest = fixture(`states-v${version}/${name}.bin`)
  const { byteOffset: start, length } = random.pick(statesIn(manifest)) ?? manifest
  // The counts of a segment come just before its bytes.
  overwrite(
    random.below(8) > 0 ? manifest.subarray(start, start + length) : manifest.subarray(start - 20, start),
    random
  )
  return { stream: programs[name](inputs(false)), stored: [[1, manifest] as const] }
}

const everyKind = (random: Random) => {
  const stored = readdirSync(kinds.stored.folder).map((file) =>
    [parseInt(file), fixture(`checkpoint-v2/${file}`)] as const
  )
  overwrite(random.pick(stored.filter(([id]) => id > 1e9))[1], random)
  return { stream: kinds.everyKind(kinds.source(kinds.stored.script)), stored }
}

export default ((random) => {
  const [{ stored, stream }, store] = [(random.below(5) > 0 ? builtIn : everyKind)(random), Checkpoint.memoryStore()]
  const resume = Effect.flatMap(
    store.acquire,
    (lease) => Effect.forEach(stored, ([id, bytes]) => lease.write(id, resealed(bytes)))
  ).pipe(
    Effect.scoped,
    Effect.andThen(Stream.runInto(stream, listSink(() => {}))),
    Effect.provide([Checkpoint.layer(store), Worker.layerFibers(1 + random.below(2)), Logger.layer([])])
  )
  return judgeEffect(["CheckpointError", "OperatorError"], resume, () => {})
}) satisfies Target
