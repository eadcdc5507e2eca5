// The first module of every thread and process that this library starts. It is JavaScript because it runs before
// anything can load TypeScript.
import { isMainThread, workerData } from "node:worker_threads"

/** @type {import("./launch.ts").Launch} */
const launch = isMainThread ? JSON.parse(process.argv[2]) : workerData.launch

if (launch.tsx !== undefined) {
  // Effect is JavaScript already, and loads much faster before there are hooks to pass through.
  const [tsx] = await Promise.all([import(launch.tsx), import("effect/Schema"), import("effect/Stream")])
  tsx.register()
}

const { main } = await import(launch.module)
main()
