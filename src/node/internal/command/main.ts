#!/usr/bin/env node
import * as Effect from "effect/Effect"
import { command } from "./command.ts"

const { code, text } = await Effect.runPromise(command(process.argv.slice(2)))
console[code === 2 ? "error" : "log"](text)
process.exitCode = code
