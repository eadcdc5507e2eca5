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
