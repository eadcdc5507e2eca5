/** What the thread and its watchdog agree on. */

/** For one case. No input is over a few hundred kilobytes. */
export const limits = { cpuMillis: 3000, wallMillis: 30_000, heapMiB: 256, buffersMiB: 64 }

/** The places in `counts`, which the thread shares with its watchdog. */
export const Count = { seed: 0, read: 1, refused: 2 } as const

export interface Assignment {
  readonly name: string
  readonly from: number
  readonly end: number
  readonly counts: Int32Array
}
