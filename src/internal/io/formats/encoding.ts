/** What a format must do to be written, and the encoding of records that all formats share. */
import type * as Schema from "effect/Schema"
import type { Columns } from "../../container/index.ts"
import { expected, FileError, Problem } from "./errors.ts"
import { encoderOf } from "./validate.ts"

/** Turns records into the bytes of one file. */
export interface Encoder<A> {
  /** What a new file starts with. */
  readonly header: Uint8Array
  /** It may hold records back until it has a block's worth. Pieces are made one at a time, as they are asked for. */
  write(records: ReadonlyArray<A>): Uint8Array | Iterable<Uint8Array>
  writeColumns?(columns: Columns<A>): Uint8Array | Iterable<Uint8Array>
  flush(): Uint8Array
  /** After `flush`, what another encoder needs in order to go on with the file. */
  state(): string
  footer(): Uint8Array
}

/** Starts a file, or with `state` goes on with one. */
export type Encoding<A> = (path: string, state: string | undefined) => Encoder<A>

export const NO_BYTES: Uint8Array = new Uint8Array(0)

/** Gives the value to store, or a `Problem`. */
export type Store = (value: unknown) => unknown

/** Encodes a record and gives what `store` makes of that. A record that cannot be written is an error. */
export const recordEncoder = <T>(
  schema: Schema.Codec<unknown, unknown>,
  store: Store,
  path: string
): (record: unknown) => T => {
  const encode = encoderOf(schema)
  return (record) => {
    const encoded = encode(record)
    const stored = encoded instanceof Problem ? encoded : store(encoded)
    if (!(stored instanceof Problem)) return stored as T
    const reason = `cannot write ${stored.path === "" ? "a record" : stored.path}: ${stored.reason}`
    throw new FileError({ path, kind: "Invalid", reason })
  }
}

/** Text that UTF-8 can hold. */
export const wellFormed = (text: unknown): string | Problem =>
  /\p{Surrogate}/u.test(text as string) ? expected("text without a lone surrogate", text) : text as string
