/** What the names of rotated files say. A name only suggests where to look: identity is a matter of content. */
import { basename, dirname } from "node:path"

/** How a name derives from that of a log. */
export interface Rotation {
  /** The path of the log. */
  readonly log: string
  readonly isDated: boolean
  /** The number or date follows the log's whole name, as in `app.log.1`, and does not stand within it. */
  readonly isSuffix: boolean
}

const DATED = /^(.+?)[._-](?:19|20)\d\d[._-]?[01]\d[._-]?[0-3]\d(?:[._:T-]?\d{1,10}){0,5}(\.[a-z]\w*)?$/i
const NUMBERED = /^(?:(.+)\.\d+(\.[a-z]\w*)?|(.+\.[a-z]+)[_-]\d+)$/i

export const isPacked = (path: string): boolean => path.endsWith(".gz")

export const unpacked = (path: string): string => isPacked(path) ? path.slice(0, -3) : path

/** A path in the same folder, spelled as `path` spells that. */
export const beside = (path: string, name: string): string => path.slice(0, -basename(path).length) + name

/** For `app.log.1`, `app.log-20010131`, `app.1.log` and `app-2001-01-31.log`, with or without `.gz`. */
export const rotationOf = (path: string): Rotation | undefined => {
  const name = unpacked(basename(path))
  const dated = DATED.exec(name)
  const match = dated ?? NUMBERED.exec(name)
  if (match === null) return undefined
  const extension = match[2] ?? ""
  return { log: beside(path, (match[1] ?? match[3]) + extension), isDated: dated !== null, isSuffix: extension === "" }
}

/** Whether a name such as `app.log.1` is a rotated one even where there is no `app.log`. A port or a process's id is longer. */
export const isSurelyRotated = (path: string): boolean => /\.[a-z]+\.\d{1,3}$/i.test(unpacked(path))

/** What the paths of a log and of all its rotated and compressed files have in common. */
export const familyOf = (path: string): string => rotationOf(path)?.log ?? unpacked(path)

/** The start of a name, which a file usually keeps wherever it is moved. */
export const stemOf = (path: string): string => /^.[^\d._-]*/.exec(basename(path))![0]

export const isBeside = (path: string, other: string): boolean => dirname(path) === dirname(other)
