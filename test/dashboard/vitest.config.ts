import base from "../../vitest.config.ts"

export default {
  ...base,
  test: {
    ...base.test,
    include: ["test/dashboard/*.test.ts"],
    exclude: [],
    maxWorkers: 1,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 100 } }
  }
}
