/**
 * A store keeps manifests and segments under numbers, which tell them apart without a read: manifests have the first
 * billion, segments the second, and so on in turn. So numbers fit in 32 bits for a billion of each.
 */
const block = 1_000_000_000

export const isSegment = (id: number): boolean => Math.floor(id / block) % 2 === 1

/** The number before that of the first segment. */
export const beforeSegments = block

/** The next number of the same kind. */
export const after = (id: number): number => (id + 1) % block === 0 ? id + 1 + block : id + 1
