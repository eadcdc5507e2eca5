import { Heap } from "../window/heap.ts"

/** Items by time, the earliest first. Those that come in order, as most do, pass through a queue and not the heap. */
export class Agenda<A extends { readonly time: number }> {
  private inOrder: Array<A> = []
  private head: number = 0
  private readonly others: Heap<A> = new Heap()

  get size(): number {
    return this.inOrder.length - this.head + this.others.all.length
  }

  /** `Infinity` if it is empty. */
  get earliest(): number {
    const { head, inOrder, others } = this
    return head < inOrder.length ? Math.min(inOrder[head].time, others.earliest) : others.earliest
  }

  /** In no fixed order. */
  all(): Array<A> {
    return this.inOrder.slice(this.head).concat(this.others.all)
  }

  push(item: A): void {
    const { inOrder } = this
    if (inOrder.length === 0 || inOrder[inOrder.length - 1].time <= item.time) inOrder.push(item)
    else this.others.push(item.time, item)
  }

  /** It must not be empty. */
  pop(): A {
    const { head, inOrder, others } = this
    if (head === inOrder.length || others.earliest < inOrder[head].time) return others.pop()
    if (2 * ++this.head >= inOrder.length) {
      this.inOrder = inOrder.slice(this.head)
      this.head = 0
    }
    return inOrder[head]
  }
}
