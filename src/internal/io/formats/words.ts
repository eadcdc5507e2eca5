/**
 * Tests of four bytes at once, read as a little-endian word. A test sets the high bit of the first byte that passes it,
 * and of no byte before that one. Its other bits mean nothing.
 */

const LOW_BITS = 0x01010101

export const HIGH_BITS = 0x80808080 | 0

/** `bound` is at most 128. */
export const bytesBelow = (word: number, bound: number): number => (word - Math.imul(bound, LOW_BITS) | 0) & ~word

export const bytesEqual = (word: number, byte: number): number => bytesBelow(word ^ Math.imul(byte, LOW_BITS), 1)

/** The position of the first byte that has a bit set. */
export const firstByte = (bits: number): number => 31 - Math.clz32(bits & (0 - bits | 0)) >> 3

/** Source for the same three, with their constants worked out. `word` and `bits` are names. */
export const emitBelow = (word: string, bound: number): string => `(${word} - ${bound * LOW_BITS} | 0) & ~${word}`

export const emitEqual = (word: string, byte: number): string => emitBelow(`(${word} ^ ${byte * LOW_BITS})`, 1)

export const emitFirstByte = (bits: string): string => `(31 - Math.clz32(${bits} & (0 - ${bits} | 0)) >> 3)`
