/** The bytes that are still in use, on the heap and in typed arrays. */
export const liveBytes = async (): Promise<number> => {
  // The memory of typed arrays is given back a moment after the collection that finds them dead.
  for (let i = 0; i < 2; i++) {
    globalThis.gc?.()
    await new Promise((resolve) => setTimeout(resolve, 10))
  }
  const { arrayBuffers, heapUsed } = process.memoryUsage()
  return heapUsed + arrayBuffers
}

/**
 * Weighs what a contender's first run holds, which is its warm-up. A forced collection discards optimised code, so the
 * runs that are timed reuse that figure.
 */
export const makeScales = (): { readonly tare: () => Promise<void>; readonly weigh: () => Promise<number> } => {
  let empty: number | undefined
  let bytes: number | undefined
  return {
    tare: async () => void (empty ??= await liveBytes()),
    weigh: async () => bytes ??= await liveBytes() - empty!
  }
}
