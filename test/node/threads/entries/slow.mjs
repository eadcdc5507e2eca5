// An entry module that says when it has begun to load, and never finishes.
import { writeFileSync } from "node:fs"
import { threadId } from "node:worker_threads"

writeFileSync(new URL(import.meta.url).searchParams.get("mark"), `${threadId}\n`, { flag: "a" })
await new Promise(() => {})
