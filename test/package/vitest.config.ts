export default {
  test: { include: ["test/package/*.test.ts"], maxWorkers: 1, testTimeout: 600_000, hookTimeout: 600_000 }
}
