import type * as Duration from "effect/Duration"

/** Where tumbling and sliding windows start. Without an offset, one starts at the epoch. */
export interface OffsetOptions {
  /** Moves every window later, or earlier if it is negative. */
  readonly offset?: Duration.Input | undefined
}

/**
 * Where aligned windows lie. Time is cut at every start and every end of a window, into panes: at most two for each
 * slide, whatever the size. A window is a run of whole panes.
 */
export class Grid {
  readonly size: number
  readonly slide: number
  readonly offset: number
  /** How far into each slide a window ends. */
  private readonly cut: number

  constructor(size: number, slide: number, offset: number) {
    this.size = size
    this.slide = slide
    this.offset = (offset % slide + slide) % slide
    this.cut = size % slide
  }

  /** The start of the last window that starts at or before a time. */
  lastWindow(time: number): number {
    const start = this.offset + Math.floor((time - this.offset) / this.slide) * this.slide
    // Rounding can carry a time just before a boundary onto it.
    return start > time ? start - this.slide : start
  }

  /** The start of the first window that ends after a time. */
  firstWindow(time: number): number {
    return this.lastWindow(Math.floor(time) - this.size) + this.slide
  }

  windowEnd(start: number): number {
    return start + this.size
  }

  /** Where windows do not overlap, each is one pane. Any other pane lies between two of them. */
  isWindow(paneStart: number): boolean {
    return this.lastWindow(paneStart) === paneStart
  }

  paneStart(time: number): number {
    const start = this.lastWindow(time)
    return time >= start + this.cut ? start + this.cut : start
  }

  paneEnd(time: number): number {
    const start = this.lastWindow(time)
    return time >= start + this.cut ? start + this.slide : start + this.cut
  }
}
