/** A queue whose `shift` stays O(1) at any length, which an array's does not. */
export class Fifo<A> {
  private items: Array<A | undefined> = [undefined, undefined]
  private head: number = 0
  size: number = 0

  push(item: A): void {
    if (this.size === this.items.length) {
      this.items = Array.from({ length: 2 * this.size }, (_, i) => i < this.size ? this.at(i) : undefined)
      this.head = 0
    }
    this.items[(this.head + this.size++) & (this.items.length - 1)] = item
  }

  /** The item at a position from the front, which must be below `size`. */
  at(index: number): A {
    return this.items[(this.head + index) & (this.items.length - 1)] as A
  }

  shift(): A | undefined {
    if (this.size === 0) return undefined
    const item = this.items[this.head]
    this.items[this.head] = undefined
    this.head = (this.head + 1) & (this.items.length - 1)
    this.size--
    return item
  }
}
