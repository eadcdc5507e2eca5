/** The README's example from launch to exit, beside a program that only imports what the example loads of Effect. */
import { readFileSync, writeFileSync } from "node:fs"
import { type Benchmark, type Contender, launch } from "./harness.ts"

// Benchmarks run two folders below the root, in a build. The example has no types, so it runs as it is written.
const [, example] = /^```ts\n(.*?)^```$/ms.exec(readFileSync(new URL("../../../README.md", import.meta.url), "utf8"))!
const printed = "[ { origin: 'ATL', late: 2, minutes: 65 } ]\n"

/** The library imports only modules that Effect's root does too. */
const effectAlone = `import "effect"\nprocess.stdout.write(${JSON.stringify(printed)})`

const program = (name: string, code: string): Contender => ({
  async prepare() {
    const module = new URL(`./startup-${name}.js`, import.meta.url)
    writeFileSync(module, code)
    return { run: () => launch(module) }
  }
})

export default {
  units: { time: "ms" },
  contenders: { example: program("example", example), "effect-alone": program("effect", effectAlone) },
  expected: printed,
  ratios: (of) => ({ "example/effect-alone": { value: of("effect-alone") / of("example"), atLeast: 0.75 } })
} satisfies Benchmark
