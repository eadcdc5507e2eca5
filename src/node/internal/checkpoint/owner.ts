/** Whether the run that last took a directory is still alive. Node has no file locks that die with their process. */
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { readFile, readlink, stat } from "node:fs/promises"
import { hostname } from "node:os"
import { setTimeout } from "node:timers/promises"
import { codeOf } from "../files/index.ts"

const Owner = Schema.Struct({
  host: Schema.String,
  pid: Schema.Int,
  /** Where `pid` has its meaning: one boot of one machine and one process namespace, where the system says so. */
  space: Schema.String,
  /** When the process started, which tells it from a later one with the same id. Empty where unknown. */
  started: Schema.String
})
export type Owner = typeof Owner.Type

/** An owner touches its file this often, for the sake of those that cannot see its process. */
export const heartbeatMillis = 1000
const silenceMillis = 5 * heartbeatMillis

const orEmpty = (text: Promise<string>): Promise<string> => text.then((text) => text.trim(), () => "")

/** The fields of /proc/PID/stat that follow the command, whose name may hold anything. */
const statusOf = async (pid: number): Promise<{ readonly state: string; readonly started: string }> => {
  const text = await orEmpty(readFile(`/proc/${pid}/stat`, "utf8"))
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ")
  return { state: fields[0], started: fields[19] ?? "" }
}

export const thisProcess = async (): Promise<Owner> => {
  const boot = await orEmpty(readFile("/proc/sys/kernel/random/boot_id", "utf8"))
  const space = `${boot} ${await orEmpty(readlink("/proc/self/ns/pid"))}`
  return { host: hostname(), pid: process.pid, space, started: (await statusOf(process.pid)).started }
}

const exists = (pid: number): boolean => {
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return codeOf(error) === "EPERM"
  }
}

const beats = async (file: string): Promise<boolean> => {
  const touched = (): Promise<number | undefined> => stat(file).then(({ mtimeMs }) => mtimeMs, () => undefined)
  const first = await touched()
  for (let waited = 0; waited < silenceMillis; waited += 100) {
    await setTimeout(100)
    const now = await touched()
    if (now !== first) return now !== undefined
  }
  return false
}

const parse = Schema.decodeUnknownOption(Schema.fromJsonString(Owner))

/** The owner that `file` names, unless it has left or died. */
export const livingOwner = async (file: string, self: Owner): Promise<Owner | undefined> => {
  const owner = Option.getOrUndefined(parse(await orEmpty(readFile(file, "utf8"))))
  if (owner === undefined || owner.pid <= 0) return undefined
  if (owner.host === self.host && owner.space === self.space) {
    if (!exists(owner.pid)) return undefined
    const { started, state } = await statusOf(owner.pid)
    if (started !== "") return started === owner.started && state !== "Z" ? owner : undefined
  }
  return (await beats(file)) ? owner : undefined
}
