// Runs the simulator's scenarios on the bundle that the tests use. Through a TypeScript loader the library would pay to
// name every closure that it makes, and a simulated run does little else than build its dataflow.
import { join } from "node:path"
import { register } from "tsx/esm/api"
import { underTest } from "./underTest.mjs"

register({ tsconfig: join(await underTest(), "tsconfig.json") })
await import("../test/simulation/main.ts")
