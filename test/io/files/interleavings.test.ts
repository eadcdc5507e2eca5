/** Each case is tried with the writer's step before each of several of the reader's system calls in turn. */
import * as Files from "effect-dataflow/node/Files"
import { gzipSync } from "node:zlib"
import { expect, it } from "vitest"
import { random } from "../../support/random.ts"
import { A, range } from "./live.ts"
import { FOLDER, SimulatedFolder } from "./simulatedFolder.ts"
import { SimulatedJob } from "./simulatedJob.ts"

/** A folder of CSV logs. */
class Logs extends SimulatedFolder {
  put(name: string, bytes: string | Uint8Array) {
    this.append(this.files.get(name) ?? this.create(name), bytes)
  }

  copy(from: string, to: string) {
    this.put(to, this.files.get(from)!.bytes)
  }

  copyTruncate(to: string) {
    this.copy("app.log", to)
    this.truncate(this.files.get("app.log")!)
    this.put("app.log", "a\n")
  }

  rotate(to: string, next: string) {
    this.rename("app.log", to)
    this.put("app.log", next)
  }

  compress(name: string) {
    this.put(`${name}.gz`, gzipSync(this.files.get(name)!.bytes))
    this.remove(name)
  }
}

type Step = (logs: Logs) => void

interface Case {
  /** Each is followed by a run that reads all that is there, but for the last, whose run is the one that is tried. */
  readonly before: ReadonlyArray<Step>
  /** The first comes before each of the `calls` in turn, and each other one `gap` calls after the one before. */
  readonly during?: ReadonlyArray<Step>
  readonly calls?: ReadonlyArray<number>
  readonly gap?: number
  readonly lag?: number
  readonly watch?: boolean
  readonly gives: ReadonlyArray<number>
  readonly reports?: number
}

const long = (a: number) => `${a}${"\n".repeat(1 << 16)}`
const day = (a: number) => `app-${2001 + a}0101.log`

const cases: Record<string, Case> = {
  "a log is made and rotated while the first listing is under way": {
    before: [() => {}],
    during: [(logs) => logs.put("app.log", "a\n0\n"), (logs) => logs.rotate("app.log.1", "a\n1\n")],
    calls: range(0, 4),
    gap: 2,
    gives: [0, 1]
  },
  "an empty log gets its only line while it is looked at": {
    before: [(logs) => logs.put("app.log", "")],
    during: [(logs) => logs.put("app.log", "a\n0\n")],
    calls: range(4, 9),
    gives: [0]
  },
  "a line comes while the answer that there is none is on its way": {
    before: [(logs) => logs.put("app.log", "a\n0\n")],
    during: [(logs) => logs.put("app.log", "1\n")],
    calls: range(20, 26),
    lag: 30,
    gives: [0, 1]
  },
  "a log that was seen with only its header is read, and truncated before the bytes arrive": {
    before: [(logs) => logs.put("app.log", "a\n")],
    during: [(logs) => logs.put("app.log", "0\n"), (logs) => logs.copyTruncate("app.log.1")],
    calls: range(15, 20),
    lag: 30,
    gives: [0]
  },
  "a compressed file is renamed while it is searched for": {
    before: [
      (logs) => logs.put("app.log", "a\n0\n"),
      (logs) => (logs.put("app.log", "1\n"), logs.rotate("app.log.1", "a\n2\n"), logs.compress("app.log.1"))
    ],
    during: [(logs) => logs.rename("app.log.1.gz", "app.log.2.gz")],
    calls: range(9, 16),
    gives: [0, 1, 2]
  },
  "a file with only a header is gone, and another is being copied": {
    before: [
      (logs) => logs.put("app.log", "a\n"),
      (logs) => logs.rotate("app.log.1", "a\n0\n"),
      (logs) => (logs.remove("app.log.1"), logs.copy("app.log", "app.log.1"))
    ],
    gives: [0]
  },
  "a truncated log's copy is gone, and a new log has only its header": {
    before: [
      (logs) => logs.put("app.log", "a\n0\n"),
      (logs) => (logs.copyTruncate("app.log.1"), logs.remove("app.log.1"), logs.put("other.log", "a\n")),
      (logs) => logs.put("other.log", "1\n")
    ],
    gives: [0, 1],
    reports: 1
  },
  "a followed name is between two files at the start": {
    before: [(logs) => logs.put("app.log", "")],
    during: [(logs) => logs.rename("app.log", "app.log.1"), (logs) => logs.put("app.log", "a\n0\n")],
    calls: range(2, 7),
    gap: 3,
    watch: false,
    gives: [0]
  },
  "a long log has an older backup as well as its copy": {
    before: [
      (
        logs
      ) => (logs.put("app.log", `a\n${long(0)}`), logs.copy("app.log", "app.log-20010101"), logs.put("app.log", "1\n")),
      (logs) => (logs.put("app.log", "2\n"), logs.copyTruncate("app.log.1"))
    ],
    gives: [0, 1, 2]
  },
  "a log that has backups is deleted while the job is down": {
    before: [
      (logs) => logs.put("app.log", "a\n0\n"),
      (logs) => (logs.copy("app.log", "app.log-20010101"), logs.put("app.log", "1\n")),
      (logs) => (logs.copy("app.log", "app.log-20010102"), logs.put("app.log", "2\n")),
      (logs) => (logs.remove("app.log"), logs.put("app.log", "a\n3\n"))
    ],
    gives: [0, 1, 2, 3],
    reports: 1
  }
}

const outcomeOf = ({ before, during = [], gap = 1, lag = 0, watch = true }: Case, first: number) => {
  const logs = new Logs(random(0))
  const job = new SimulatedJob(
    logs,
    Files.csv(`${FOLDER}/${watch ? "*" : "app.log"}`, A, { follow: true, watch, settle: 100 })
  )
  return logs.during(async () => {
    for (const step of before) {
      step(logs)
      let call = -first
      if (step === before.at(-1)) logs.onCall = () => during[call++ / gap]?.(logs)
      logs.lag = lag
      job.start()
      await logs.pass(lag === 0 ? 160 : 400)
      await job.kill()
    }
    return { gives: job.values.sort((x, y) => x - y), reports: job.notes.length, error: job.error }
  })
}

it.for(Object.entries(cases))("gives each line once when %s", async ([, one]) => {
  const { calls = [0], gives, reports = 0 } = one
  for (const first of calls) {
    expect(await outcomeOf(one, first), `before call ${first}`).toEqual({ gives, reports, error: undefined })
  }
})

it("resumes a log of many files from any of its positions", async () => {
  const logs = new Logs(random(0))
  const job = new SimulatedJob(logs, Files.csv(`${FOLDER}/*`, A, { follow: true, watch: true, settle: 100 }))
  await logs.during(async () => {
    for (const a of range(0, 20)) logs.put(day(a), `a\n${2 * a}\n${2 * a + 1}\n`)
    await logs.pass(200)
    for (const cut of [4, 7, 10, 0]) {
      job.start()
      await logs.pass(20)
      expect(job.values).toEqual(range(0, 40))
      await job.kill((cuts) => cuts[cut])
    }
  })
})
