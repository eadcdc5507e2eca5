/** Seeded choices. Nearby seeds give unrelated sequences. */
export class Dice {
  private state: number

  constructor(seed: number) {
    this.state = Math.imul(seed | 0, 0x2c1b3c6d) ^ Math.floor(seed / 2 ** 32)
  }

  /** From 0 up to, but not including, 1. */
  fraction(): number {
    let mixed = this.state = (this.state + 0x9e3779b9) | 0
    mixed = Math.imul(mixed ^ (mixed >>> 16), 0x85ebca6b)
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35)
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32
  }

  below(bound: number): number {
    return Math.floor(this.fraction() * bound)
  }

  chance(probability: number): boolean {
    return probability > 0 && this.fraction() < probability
  }

  pick<A>(items: ReadonlyArray<A>): A {
    return items[this.below(items.length)]
  }
}
