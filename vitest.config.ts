import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"

const src = fileURLToPath(new URL("./src", import.meta.url))

export default defineConfig({
  resolve: {
    alias: [
      { find: /^effect-dataflow$/, replacement: `${src}/index.ts` },
      { find: /^effect-dataflow\/(.*)$/, replacement: `${src}/$1.ts` }
    ]
  },
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/oracle/**", "test/services/**", "test/package/**"],
    // Loading Effect afresh for each file would take longer than the tests do.
    isolate: false,
    maxWorkers: 2,
    testTimeout: 60_000
  }
})
