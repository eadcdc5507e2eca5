// The first module of every thread and process that this library starts. It is JavaScript because it runs before
// anything can load TypeScript.
import { createRequire } from "node:module"
import { isMainThread, workerData } from "node:worker_threads"

/** @type {import("./launch.ts").Launch} */
const launch = isMainThread ? JSON.parse(process.argv[2]) : workerData.launch

if (launch.tsx !== undefined) {
  // Effect is JavaScript already, and loads much faster before there are hooks to pass through.
  await Promise.all([import("effect/Schema"), import("effect/Stream")])
  const require = createRequire(launch.tsx)
  require("tsx/cjs/api").register()
  const { register } = await import(
    new URL(require("./package.json").exports["./esm/api"].import.default, launch.tsx).href
  )
  register()
  Object.assign(globalThis, { [Symbol.for("effect-dataflow/tsx")]: true })
}

const { main } = await import(launch.module)
main()
