/** What a source of files asks of a format. */
import type * as Schema from "effect/Schema"
import type { Needs } from "../../../internal/io/source/index.ts"
import type { Chunk } from "../../../Source.ts"
import type { Bytes } from "./bytes.ts"

/** The content of a file that may still change, to be read in place of the file. */
export interface Feed {
  /** Decompressed. Its chunks are the reader's to keep. */
  readonly bytes: Bytes
  /** Whether the chunks so far are all that there is for now. */
  readonly isDry: () => boolean
}

export interface Reading<P> extends Needs {
  readonly from: P | undefined
  readonly signal: AbortSignal
  readonly feed?: Feed | undefined
}

export interface FileReader<A, P> {
  /** What it means when the decoder throws. */
  readonly failure: string
  readonly schema: Schema.Schema<A>
  readonly position: Schema.Schema<P>
  /** The least that can be decoded. A format that needs the whole `file` takes no feed. */
  readonly unit: "line" | "element" | "file"
  read(path: string, reading: Reading<P>): AsyncGenerator<Chunk<A, P>>
}
