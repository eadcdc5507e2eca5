import type { TestProject } from "vitest/node"
import { startNats, startPostgres } from "./servers.ts"

declare module "vitest" {
  interface ProvidedContext {
    postgres: number
    nats: number
  }
}

export default async (project: TestProject) => {
  const postgres = await startPostgres()
  const nats = await startNats().catch(async (error) => {
    await postgres.remove()
    throw error
  })
  project.provide("postgres", postgres.port)
  project.provide("nats", nats.port)
  return async () => {
    await Promise.all([postgres.remove(), nats.remove()])
  }
}
