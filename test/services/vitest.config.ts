import base from "../../vitest.config.ts"

export default {
  ...base,
  test: {
    ...base.test,
    include: ["test/services/*.test.ts"],
    exclude: [],
    globalSetup: ["test/services/setup.ts"],
    // The cluster's timeouts are short, so its runners get the machine to themselves.
    maxWorkers: 1,
    testTimeout: 150_000
  }
}
