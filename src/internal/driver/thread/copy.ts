/** Below this, crossing into C++ costs more than it saves. */
const BULK_BYTES = 1024

/**
 * Copies to or from shared memory. There `set` moves a word at a time, or a byte if either side is unaligned, whereas
 * `fill` with a pattern as long as the range is one `memcpy`.
 */
export const copy = (source: Uint8Array, target: Buffer, at: number): void => {
  if (source.length < BULK_BYTES) target.set(source, at)
  else target.fill(source, at, at + source.length)
}
