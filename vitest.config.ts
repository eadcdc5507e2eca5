import { defineConfig } from "vitest/config"
import { underTest } from "./scripts/underTest.mjs"

const library = await underTest()

export default defineConfig({
  resolve: {
    alias: [
      { find: /^effect-dataflow$/, replacement: `${library}/index.js` },
      { find: /^effect-dataflow\/(.*)$/, replacement: `${library}/$1.js` }
    ]
  },
  test: {
    include: ["test/**/*.test.ts"],
    exclude: [
      "test/dashboard/**",
      "test/launched/**",
      "test/oracle/**",
      "test/reference/**",
      "test/services/**",
      "test/package/**"
    ],
    // Node loads the bundle itself, but for the parts that import a test's entry module, which is TypeScript.
    server: { deps: { external: [/\/build\/test-(?!.*(threads|network|cluster))/i] } },
    env: { TSX_TSCONFIG_PATH: `${library}/tsconfig.json` },
    // Loading Effect afresh for each file would take longer than the tests do.
    isolate: false,
    maxWorkers: 2,
    testTimeout: 60_000
  }
})
