/**
 * One folder in memory, and a clock of its own, in place of Node's. Other programs act between any two of the library's
 * system calls, and minutes pass in milliseconds.
 */
import Fs from "node:fs"
import { syncBuiltinESMExports } from "node:module"
import { basename } from "node:path"
import { Transform } from "node:stream"
import Zlib from "node:zlib"
import type { Random } from "../../support/random.ts"

export const FOLDER = "/simulated"

export interface Inode {
  readonly ino: number
  readonly birthtimeMs: number
  mtimeMs: number
  ctimeMs: number
  bytes: Buffer
}

/** Another program. It yields the milliseconds until its next step. */
export type Program = Generator<number, void>

const { setImmediate: realImmediate } = globalThis
const START = 1e12

/** The same bytes as zlib's stream gives, without the thread pool, whose timing no seed decides. */
const gunzipAtOnce = () => {
  let [input, given] = [Buffer.alloc(0), 0]
  const more = (finishFlush: number, done: (error: Error | null, bytes?: Buffer) => void) => {
    let all: Buffer
    try {
      all = Zlib.gunzipSync(input, { finishFlush })
    } catch (error) {
      return done(error as Error)
    }
    done(null, all.subarray(given, given = all.length))
  }
  return new Transform({
    transform: (chunk, _, done) => (input = Buffer.concat([input, chunk]), more(Zlib.constants.Z_SYNC_FLUSH, done)),
    flush: (done) => more(Zlib.constants.Z_FINISH, done)
  })
}

export class SimulatedFolder {
  now = 0
  readonly files = new Map<string, Inode>()
  private readonly notes: Array<[at: number, text: string | (() => string)]> = []
  /** Called before each of the library's system calls. */
  onCall = () => {}
  /** How much longer the thread pool takes to hand back a result. */
  lag = 0
  private readonly descriptors = new Map<number, Inode>()
  private lastDescriptor = 1e6
  private readonly timers = new Set<{ at: number; run: () => void }>()
  private readonly programs = new Set<{ at: number; program: Program }>()
  private readonly rng: Random
  /** One system call in so many is held up, as on a busy machine. */
  private readonly calm: number
  /** The file system's clock moves in steps of so many milliseconds. */
  private readonly grain: number

  constructor(rng: Random, { calm = Infinity, grain = 0.001 } = {}) {
    this.rng = rng
    this.calm = calm
    this.grain = grain
  }

  note(text: string | (() => string)) {
    this.notes.push([this.now, text])
  }

  get history() {
    return this.notes.map(([at, text]) => `${at.toFixed(2)} ${typeof text === "string" ? text : text()}\n`).join("")
  }

  /** An empty file, with the lowest inode number that is free. */
  create(name: string) {
    const taken = new Set([...this.files.values(), ...this.descriptors.values()].map(({ ino }) => ino))
    let ino = 1
    while (taken.has(ino)) ino++
    const file = { ino, birthtimeMs: this.time, mtimeMs: this.time, ctimeMs: this.time, bytes: Buffer.alloc(0) }
    this.files.set(name, file)
    this.note(`create ${name} as ${ino}`)
    return file
  }

  append(file: Inode, bytes: string | Uint8Array) {
    if (bytes.length === 0) return
    file.bytes = Buffer.concat([file.bytes, Buffer.from(bytes)])
    file.mtimeMs = file.ctimeMs = this.time
    this.note(`append to ${file.ino}, up to ${file.bytes.length}`)
  }

  truncate(file: Inode) {
    file.bytes = Buffer.alloc(0)
    file.mtimeMs = file.ctimeMs = this.time
    this.note(`truncate ${file.ino}`)
  }

  rename(from: string, to: string) {
    const file = this.files.get(from)!
    this.files.delete(from)
    this.files.set(to, file)
    file.ctimeMs = this.time
    this.note(`rename ${from} to ${to}`)
  }

  remove(name: string) {
    this.files.delete(name)
    this.note(`remove ${name}`)
  }

  spawn(program: Program) {
    this.programs.add({ at: this.now, program })
  }

  get isQuiet() {
    return this.programs.size === 0
  }

  /** Lets so much time pass, or less if `isMet` first. */
  async pass(millis: number, isMet = () => false) {
    for (const end = this.now + millis;;) {
      await new Promise((resolve) => realImmediate(resolve))
      if (isMet()) return
      const next = earliest(this.timers)
      if (next === undefined || next.at > end) return this.advance(end)
      this.advance(next.at)
      this.timers.delete(next)
      next.run()
    }
  }

  /** Stands in for Node while `use` runs, so nothing else may run meanwhile. */
  async during<A>(use: () => Promise<A>) {
    await import("@effect/platform-node/NodeFileSystem")
    const replaced = this.standIns().flatMap(([owner, members]) =>
      Object.entries(members).map(([key, value]) => {
        const real = Object.getOwnPropertyDescriptor(owner, key)
        Object.defineProperty(owner, key, { value, configurable: true, enumerable: true })
        return () => real === undefined ? Reflect.deleteProperty(owner, key) : Object.defineProperty(owner, key, real)
      })
    )
    syncBuiltinESMExports()
    try {
      return await use()
    } finally {
      for (const restore of replaced) restore()
      syncBuiltinESMExports()
    }
  }

  private get time() {
    return START + Math.floor(this.now / this.grain) * this.grain
  }

  private advance(to: number) {
    for (let next; (next = earliest(this.programs)) !== undefined && next.at <= to;) {
      this.now = Math.max(this.now, next.at)
      const step = next.program.next()
      if (step.done === true) this.programs.delete(next)
      else next.at = this.now + step.value
    }
    this.now = Math.max(this.now, to)
  }

  private get delay() {
    return this.calm < Infinity && this.rng.below(this.calm) === 0 ? this.rng.pick([1, 5, 30, 100]) : 0.02
  }

  private after(millis: number, run: () => void) {
    const timer = { at: this.now + millis, run }
    this.timers.add(timer)
    return timer
  }

  private standIns(): Array<[object, Record<string, unknown>]> {
    const call = (path: string | number) => {
      this.advance(this.now + this.delay)
      this.onCall()
      return typeof path === "number" ? this.descriptors.get(path) : this.files.get(basename(path))
    }
    const absent = (): never => {
      throw Object.assign(new Error("no such file"), { code: "ENOENT" })
    }
    const kind = Object.assign(Object.create(new Fs.Dirent()), { isFile: () => true, isDirectory: () => false })
    const statsOf = (file: Inode) => Object.assign(Object.create(kind), file, { dev: 1, size: file.bytes.length })
    const statSync = (path: string, options?: { throwIfNoEntry: boolean }) => {
      const file = call(path)
      return file !== undefined ? statsOf(file) : options?.throwIfNoEntry === false ? undefined : absent()
    }
    const readdirSync = (path: string) => {
      call(path)
      return Array.from(this.files.keys(), (name) => Object.assign(Object.create(kind), { name }))
    }
    const openSync = (path: string) => {
      const file = call(path) ?? absent()
      this.descriptors.set(++this.lastDescriptor, file)
      return this.lastDescriptor
    }
    const fstatSync = (fd: number) => statsOf(call(fd)!)
    const readSync = (fd: number, into: Buffer, at: number, length: number, position: number) =>
      call(fd)!.bytes.subarray(position, position + length).copy(into, at)
    const closeSync = (fd: number) => this.descriptors.delete(fd)
    /** The thread pool does it a while after it is asked, and its result comes a while after that. */
    const pooled = async <A>(run: () => A, lag = this.lag) => {
      const wait = (lag: number) => new Promise<void>((resolve) => this.after(this.delay + lag, resolve))
      return wait(0).then(run).finally(() => wait(lag))
    }
    const open = (path: string) =>
      pooled(() => openSync(path)).then((fd) => ({
        fd,
        stat: () => pooled(() => fstatSync(fd)),
        read: (buffer: Buffer, at: number, length: number, position: number) =>
          pooled(() => ({ buffer, bytesRead: readSync(fd, buffer, at, length, position) })),
        close: async () => closeSync(fd)
      }))
    const realpathSync = (path: string) => call(path) === undefined ? absent() : path
    const clear = (timer: never) => this.timers.delete(timer)
    return [
      [Fs, { statSync, lstatSync: statSync, readdirSync, realpathSync, openSync, fstatSync, readSync, closeSync }],
      [Fs.promises, { open, readdir: (path: string) => pooled(() => readdirSync(path), 0) }],
      [Zlib, { createGunzip: gunzipAtOnce }],
      [Date, { now: () => START + Math.floor(this.now) }],
      [performance, { now: () => this.now }],
      [globalThis, {
        setTimeout: (run: () => void, millis: number) => this.after(millis, run),
        setImmediate: (run: () => void) => this.after(this.delay, run),
        clearTimeout: clear,
        clearImmediate: clear
      }]
    ]
  }
}

const earliest = <A extends { at: number }>(all: Set<A>) => {
  let first: A | undefined
  for (const one of all) if (first === undefined || one.at < first.at) first = one
  return first
}
