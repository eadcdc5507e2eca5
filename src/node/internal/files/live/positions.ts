/**
 * A position lists all the files of its log, and there is one for each chunk. So that a log of many files takes linear
 * time, the list is made only for a position that is looked into, as by a checkpoint.
 */
import type { LogPosition, SavedFile } from "./trackedFile.ts"

/** Some files, but for the first `count` changes to them. Later changes may be added to the same array. */
export const changedPosition = <P>(
  before: Pick<LogPosition<P>, "files">,
  changes: ReadonlyArray<SavedFile<P>>,
  count: number = changes.length
): LogPosition<P> => {
  let files: ReadonlyArray<SavedFile<P>> | undefined
  const applied = (): ReadonlyArray<SavedFile<P>> => {
    const latest = new Map(changes.slice(0, count).map((file) => [file.serial, file]))
    return before.files.map((file) => latest.get(file.serial) ?? file)
  }
  return {
    version: 2,
    get files() {
      return files ??= applied()
    }
  }
}
