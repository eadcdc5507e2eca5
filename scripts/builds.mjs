// Builds are kept under build/, named by when their sources last changed, so each is made once.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync, utimesSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

export const root = fileURLToPath(new URL("..", import.meta.url))
const builds = join(root, "build")
const day = 24 * 60 * 60 * 1000

const lastChange = (path) => {
  const stats = statSync(path)
  const names = stats.isDirectory() ? readdirSync(path).filter((name) => name !== "node_modules") : []
  return Math.max(stats.mtimeMs, ...names.map((name) => lastChange(join(path, name))))
}

const removeUnused = () => {
  for (const name of readdirSync(builds)) {
    const used = statSync(join(builds, name), { throwIfNoEntry: false })?.mtimeMs
    if (used < Date.now() - day) rmSync(join(builds, name), { recursive: true, force: true })
  }
}

/**
 * The folder that `make` fills from today's `sources`. It appears whole, by a rename, so several runs may start at once.
 * An older one may still be running.
 */
export const built = async (name, sources, make) => {
  const version = Math.max(...sources.map((path) => lastChange(join(root, path)))).toFixed()
  const folder = join(builds, `${name}-${version}`)
  if (existsSync(folder)) {
    utimesSync(folder, new Date(), new Date())
    return folder
  }
  const draft = `${folder}.${process.pid}`
  mkdirSync(draft, { recursive: true })
  removeUnused()
  await make(draft)
  try {
    renameSync(draft, folder)
  } catch (error) {
    rmSync(draft, { recursive: true })
    if (!existsSync(folder)) throw error
  }
  return folder
}
