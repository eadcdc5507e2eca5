/** Kills the flights example with SIGKILL, resumes it on other deployments, and checks its output all along. */
import { strict as assert } from "node:assert"
import { spawn } from "node:child_process"
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { type Random, random } from "../support/random.ts"

const main = [fileURLToPath(new URL("../../scripts/run.mjs", import.meta.url)), "examples/flights/main"]
const patienceMillis = 120_000

export interface Subject {
  /** The input file, if not the example's own. */
  readonly input: ReadonlyArray<string>
  readonly expected: string
  /** The flags of the deployments to choose from. Each attempt differs from the one before. */
  readonly deployments: ReadonlyArray<string>
  readonly mostKills: number
}

/** Runs the example, asking `poll` every millisecond whether to kill it. It waits for the example's children too. */
export const flights = (args: ReadonlyArray<string>, poll: () => boolean = () => false) =>
  new Promise<{ killed: boolean; stdout: string; stderr: string }>((resolve, reject) => {
    const child = spawn(process.execPath, [...main, ...args], { stdio: ["ignore", "pipe", "pipe"] })
    const text = { stdout: "", stderr: "" }
    for (const name of ["stdout", "stderr"] as const) child[name].on("data", (chunk) => text[name] += chunk)
    const deadline = Date.now() + patienceMillis
    const timer = setInterval(() => (poll() || Date.now() > deadline) && child.kill("SIGKILL"), 1)
    child.on("error", reject).on("close", (code, signal) => {
      clearInterval(timer)
      if (Date.now() > deadline) reject(new Error(`it hung: ${text.stderr}`))
      else if (code === 0 || signal === "SIGKILL") resolve({ killed: code !== 0, ...text })
      else reject(new Error(`it ended with ${code ?? signal}: ${text.stderr}`))
    })
  })

/** A random delay after the output has reached a random share of its size, or else after the lease has been taken. */
const moment = (rng: Random, from: number, total: number, recovering: boolean) => ({
  bytes: recovering && rng.below(3) === 0 ? 0 : from + 1 + rng.below(Math.floor((total - from) * 0.7)),
  delay: rng.below(25)
})

/** The number of kills, or 0 if the example finished before one had left it anything to resume. */
const sequence = async (folder: string, rng: Random, { deployments, expected, input, mostKills }: Subject) => {
  const [directory, out] = [join(folder, "checkpoints"), join(folder, "out.jsonl")]
  const size = () => statSync(out, { throwIfNoEntry: false })?.size ?? 0
  const latest = (prefix: string) =>
    Math.max(
      0,
      ...(existsSync(directory) ? readdirSync(directory) : []).map((name) => Number(name.split(prefix)[1] ?? 0))
    )
  const planned = 1 + rng.below(mostKills)
  let [deployment, container, resumed] = ["", "", false]
  for (let kills = 0;; kills++) {
    deployment = rng.pick(deployments.filter((other) => other !== deployment))
    container = rng.pick(["array", "columnar", "arrow"].filter((other) => other !== container))
    const [checkpoint, lease, before] = [latest("checkpoint-"), latest("lease-"), size()]
    const { bytes, delay } = moment(rng, before, Buffer.byteLength(expected), kills > 0)
    let [due, least] = [Infinity, before]
    const flags = `${deployment} --container ${container} --checkpoint-every ${rng.pick([1, 5, 20])}`
    const { killed, stderr } = await flights(
      [...input, ...flags.split(" "), "--checkpoint", directory, "--out", out],
      () => {
        least = Math.min(least, size())
        if (due === Infinity && size() >= bytes && latest("lease-") > lease) due = Date.now() + delay
        return kills < planned && Date.now() >= due
      }
    )

    const written = existsSync(out) ? readFileSync(out, "utf8") : ""
    const where = `after ${kills} kills, with ${flags}`
    assert(killed ? expected.startsWith(written) : written === expected, `the output is wrong ${where}`)
    assert.equal(least, before, `committed output was taken back ${where}`)
    const said = /(resumes from|already finished, at) checkpoint (\d+)/.exec(stderr)
    if (said !== null || !killed) {
      assert.equal(Number(said?.[2] ?? 0), checkpoint, `it did not resume ${where}: ${stderr}`)
    }
    assert.doesNotMatch(stderr, /damaged/, where)
    resumed ||= said?.[1] === "resumes from" && before > 0 && before < Buffer.byteLength(expected)
    if (!killed) return resumed ? kills : 0
  }
}

/** One run to the end through at least one kill in the midst of its output. Gives the number of kills. */
export const killAndResume = async (seed: number, subject: Subject): Promise<number> => {
  const rng = random(seed)
  for (let tries = 0; tries < 12; tries++) {
    const folder = mkdtempSync(join(tmpdir(), "crashes-"))
    const kills = await sequence(folder, rng, subject).catch((error) => {
      throw new Error(`Seed ${seed}, whose files are in ${folder}: ${error.message}`)
    })
    rmSync(folder, { recursive: true })
    if (kills > 0) return kills
  }
  throw new Error(`Seed ${seed}: the example kept finishing before it could be killed; give it a larger input`)
}
