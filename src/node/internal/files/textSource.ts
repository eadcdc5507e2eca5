/** A source of text files in any format. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { DecodeOptions, FileError, TextFormat } from "../../../internal/io/formats/index.ts"
import { shareable } from "../../../internal/io/source/index.ts"
import type { Chunk, Source } from "../../../Source.ts"
import { bytesOf, isPipe } from "./bytes.ts"
import type { Paths } from "./paths.ts"
import type { Reading } from "./reader.ts"
import { unlessDoomed } from "./replace.ts"
import { fileSource, type FileSourceOptions, readOnce } from "./source.ts"
import { errorOf, nameOf, streamOf } from "./system.ts"
import { BLOCKING, type Blocking, TextBlocks } from "./textBlocks.ts"
import { readText, TextPosition } from "./textReader.ts"
import { utf8Of } from "./unicode.ts"

export const textSource = <A>(
  paths: Paths,
  schema: Schema.Codec<A, unknown>,
  options: FileSourceOptions & DecodeOptions & {
    readonly encoding?: string | undefined
    readonly split?: boolean | undefined
  },
  format: TextFormat<A>,
  blocking: Blocking = BLOCKING
): Source<A, FileError> => {
  const failure = `cannot be read as ${format.name}`
  let reading = 0
  const sharers = (): number => Math.max(1, reading)
  async function* read(
    path: string,
    { feed, from, signal, ...needs }: Reading<TextPosition>
  ): AsyncGenerator<Chunk<A, TextPosition>> {
    const bytes = utf8Of(feed?.bytes ?? bytesOf(path, signal, true), options.encoding, nameOf(path))
    const pace = { live: feed === undefined && isPipe(path), isDry: feed?.isDry }
    reading++
    try {
      yield* readText(bytes, format, nameOf(path), { ...options, ...pace, ...needs, sharers }, from)
    } finally {
      reading--
    }
  }
  const unit = format.lines ? "line" : "element"
  const source = fileSource(paths, options, { failure, schema, position: TextPosition, unit, read })
  if (source.together === true || !format.lines || options.split === false) return source
  return shareable(source, (path, { peers, ...needs }) =>
    Effect.acquireRelease(
      Effect.sync(() => new TextBlocks(path, format, { ...options, ...blocking, ...needs, peers })),
      (blocks) => Effect.promise(() => blocks.close())
    ).pipe(Effect.map((blocks) => ({
      read: (position, stretch) => {
        const from = position as TextPosition | undefined
        return stretch === undefined
          ? unlessDoomed(
            path,
            streamOf(
              (signal) => blocks.start(readOnce(path, {}, read(path, { from, signal, ...needs }))),
              errorOf(path, failure)
            )
          )
          : streamOf(() => blocks.read(from!, stretch), errorOf(path, failure))
      }
    }))))
}
