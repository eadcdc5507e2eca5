/** What one scan sees. It is gathered over a while, so files may have been renamed between any two of its entries. */
import { candidatesOf } from "../paths.ts"
import { entriesAt, type Entry, relativesOf, surroundingsOf } from "./entries.ts"
import type { Log, Rules } from "./log.ts"
import type { TrackedFile } from "./trackedFile.ts"

/** What a live source asks for. */
export interface Request extends Rules {
  readonly paths: ReadonlyArray<string>
  readonly matches: (path: string) => boolean
}

export interface Listing {
  readonly entries: ReadonlyMap<string, Entry>
  /** The paths that the source asks for. */
  readonly matched: ReadonlySet<string>
  /** Those, and the relatives of followed logs. */
  readonly wanted: ReadonlySet<string>
}

/** Without `watch`, the patterns count only in the first scan. It looks further afield for the files that are `missing`. */
export const list = async <P>(
  { follow, matches, paths, watch }: Request,
  logs: ReadonlyMap<string, Log<P>>,
  isFirst: boolean,
  missing: ReadonlyArray<TrackedFile<P>>
): Promise<Listing> => {
  const matched = new Set(watch || isFirst ? await candidatesOf(paths) : [])
  if (!watch) { for (const name of logs.keys()) matched.add(name) }
  const relatives = follow ? relativesOf([...matched, ...logs.keys()]) : []
  // One that was rotated since the patterns were expanded must not pass for a file that the source does not ask for.
  for (const path of watch || isFirst ? relatives : []) if (!matched.has(path) && matches(path)) matched.add(path)
  const wanted = follow ? new Set([...matched, ...relatives]) : matched
  const others = [
    ...relativesOf(missing.map(({ path }) => path)),
    ...surroundingsOf(missing.flatMap(({ isDone, path }) => isDone ? [] : path))
  ]
  for (const { files } of logs.values()) {
    for (const { fate, path } of files) if (fate !== "gone" && !wanted.has(path)) others.push(path)
  }
  return { entries: await entriesAt(others.length === 0 ? wanted : new Set([...wanted, ...others])), matched, wanted }
}
