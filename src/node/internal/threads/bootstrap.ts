/**
 * The first module of every thread and process that this library starts. It is text, because it runs before anything can
 * load TypeScript, and in a bundled program has no file to come from. It loads its module at once, and then hands that
 * its assignment, which may come much later.
 */

/** What the first module is to load. */
export interface Launch {
  /** The URL of a module of this library that exports `main`, or else of the user's entry module. */
  readonly module: string
  readonly isEntry: boolean
  /** The URL of tsx's package.json, if tsx has to be registered first. */
  readonly tsx: string | undefined
}

/** A global, since an entry module may load a second copy of this library. */
const SUBORDINATE = "effect-dataflow/subordinate"
const UNDER_TSX = "effect-dataflow/tsx"

/** Whether this library started the current thread or process. */
export const isSubordinate = (): boolean => Symbol.for(SUBORDINATE) in globalThis

/** Whether it also registered tsx there. */
export const hasRegisteredTsx = (): boolean => Symbol.for(UNDER_TSX) in globalThis

const source = (launch: Launch): string => `
import { createRequire } from "node:module"
import { pathToFileURL } from "node:url"
import { parentPort } from "node:worker_threads"

const launch = ${JSON.stringify(launch)}
globalThis[Symbol.for("${SUBORDINATE}")] = true

let obey = () => process.exit(0)
const port = {
  report: (report) => parentPort ? parentPort.postMessage(report) : process.connected && process.send(report, () => {}),
  listen: (listener) => obey = listener
}
const assigned = new Promise((resolve) =>
  (parentPort ?? process).on("message", (order) => order._tag === "Assign" ? resolve(order.assignment) : obey(order))
)

// Node holds a thread's output back until the main thread has taken the write before, and drops what is held when the
// thread dies. A message that has been posted arrives whatever becomes of its sender.
for (const stream of parentPort ? ["stdout", "stderr"] : []) {
  process[stream]._writev = (writes, done) => {
    for (const { chunk, encoding } of writes) {
      port.report({ _tag: "Output", stream, chunk: new Uint8Array(Buffer.from(chunk, encoding)) })
    }
    done()
  }
}

if (launch.tsx !== undefined) {
  // Effect is JavaScript already, and loads much faster before there are hooks to pass through.
  const preload = async (name) => import(pathToFileURL(createRequire(launch.module).resolve(name)).href)
  await Promise.allSettled(["effect/Schema", "effect/Stream"].map(preload))
  const require = createRequire(launch.tsx)
  require("tsx/cjs/api").register()
  const api = await import(new URL(require("./package.json").exports["./esm/api"].import.default, launch.tsx).href)
  api.register()
  globalThis[Symbol.for("${UNDER_TSX}")] = true
}

if (launch.isEntry) {
  const causes = []
  const loaded = await import(launch.module).catch((error) => {
    for (let cause = error; cause !== undefined && causes.length < 8; cause = cause?.cause) {
      const [name, message, stack] = [cause?.name ?? "Error", cause?.message || cause, cause?.stack ?? ""].map(String)
      causes.push({ name, message, stack })
    }
  })
  // A module that was compiled to CommonJS has its default export one level down.
  const entry = loaded?.default?.default ?? loaded?.default
  const serve = entry?.["~effect-dataflow/Entry/thread"]
  const assignment = await assigned
  if (serve === undefined) port.report({ _tag: "Unloadable", module: launch.module, causes })
  else serve(entry, assignment, port)
} else {
  const { main } = await import(launch.module)
  main(await assigned, port)
}
//# sourceURL=effect-dataflow-bootstrap`

export const bootstrap = (launch: Launch): URL => new URL(`data:text/javascript,${encodeURIComponent(source(launch))}`)
