/**
 * Where column buffers come from. Sizes are rounded up to powers of two, so that any released buffer of a class serves
 * the next request in it. A reused buffer is not cleared.
 */
import * as Schema from "effect/Schema"

/** A worker's buffers in use would pass its byte budget. Arrives as the cause of an `OperatorError`. */
export class BudgetError extends Schema.TaggedError<BudgetError>()("BudgetError", {
  budget: Schema.Number,
  inUse: Schema.Number,
  requested: Schema.Number
}) {
  override get message(): string {
    return `${this.requested} more bytes would pass the budget of ${this.budget}, of which ${this.inUse} are in use: `
      + "raise the budget, lower the batch size or retain fewer batches"
  }
}

/** How a worker gets and gives up buffers. */
export interface Policy {
  /** Keep released buffers for reuse. */
  readonly pooled: boolean
  /** The most bytes that one worker may hold, in use or pooled. */
  readonly budget: number
  /** Poison released batches, so that a later read fails. Poisoned buffers are never reused. */
  readonly checking: boolean
}

export const defaultPolicy: Policy = { pooled: true, budget: Infinity, checking: false }

/** Running totals, which the allocators of one thread may share. */
export class Meter {
  allocated: number = 0
  allocatedBytes: number = 0
  reused: number = 0
  liveBytes: number = 0
  peakBytes: number = 0
  liveBatches: number = 0
}

export type Buffer = Float64Array | Uint32Array | Uint8Array

interface BufferType<B extends Buffer> {
  new(length: number): B
  readonly BYTES_PER_ELEMENT: number
}

const smallestClass = 3
const mostIdleBytes = 64 * 2 ** 20

const recycled = new WeakSet<ArrayBufferLike>()

/** Whether an array's memory is overwritten once its batch has been released. */
export const isRecycled = (array: ArrayBufferView): boolean => recycled.has(array.buffer)

/** One worker's source of buffers. */
export class Allocator {
  readonly policy: Policy
  readonly meter: Meter
  /** Idle buffers, by size class and then by element size. */
  private pools: Array<Array<Buffer> | undefined> = []
  private idleBytes: number = 0
  private liveBytes: number = 0
  private pooling: boolean

  constructor(policy: Policy, meter: Meter) {
    this.policy = policy
    this.meter = meter
    this.pooling = policy.pooled && !policy.checking
  }

  /** A buffer of at least `length` elements, holding anything. */
  take<B extends Buffer>(type: BufferType<B>, length: number): B {
    const sizeClass = classOf(length)
    const bytes = (1 << sizeClass) * type.BYTES_PER_ELEMENT
    let buffer = this.pools[poolOf(sizeClass, type.BYTES_PER_ELEMENT)]?.pop() as B | undefined
    const meter = this.meter
    if (buffer === undefined) {
      this.makeRoom(bytes)
      buffer = new type(1 << sizeClass)
      if (this.pooling || this.policy.checking) recycled.add(buffer.buffer)
      meter.allocated += 1
      meter.allocatedBytes += bytes
    } else {
      this.idleBytes -= bytes
      meter.reused += 1
    }
    this.liveBytes += bytes
    meter.liveBytes += bytes
    if (meter.liveBytes > meter.peakBytes) meter.peakBytes = meter.liveBytes
    return buffer
  }

  /** Gives back a buffer that came from `take`. */
  free(buffer: Buffer): void {
    const bytes = buffer.byteLength
    this.liveBytes -= bytes
    this.meter.liveBytes -= bytes
    if (this.policy.checking) buffer.fill(buffer instanceof Float64Array ? NaN : -1)
    if (this.pooling && this.idleBytes + bytes <= mostIdleBytes) {
      const pool = this.pools[poolOf(classOf(buffer.length), buffer.BYTES_PER_ELEMENT)] ??= []
      pool.push(buffer)
      this.idleBytes += bytes
    }
  }

  /** Lends a buffer of row numbers for the length of a call. */
  withIndices<T>(length: number, use: (indices: Uint32Array) => T): T {
    const indices = this.take(Uint32Array, length)
    try {
      return use(indices)
    } finally {
      this.free(indices)
    }
  }

  /** Drops the pools for good. Batches that are still out stay valid. */
  close(): void {
    this.pooling = false
    this.evict()
  }

  private makeRoom(requested: number): void {
    const budget = this.policy.budget
    if (this.liveBytes + requested > budget) throw new BudgetError({ budget, inUse: this.liveBytes, requested })
    if (this.liveBytes + this.idleBytes + requested > budget) this.evict()
  }

  private evict(): void {
    this.pools = []
    this.idleBytes = 0
  }
}

const classOf = (length: number): number => length <= 1 << smallestClass ? smallestClass : 32 - Math.clz32(length - 1)

const poolOf = (sizeClass: number, elementBytes: number): number => 3 * sizeClass + (elementBytes >> 2)

/** The buffers of one batch, and the count of references to it. */
export class Lease {
  declare readonly allocator: Allocator
  declare private readonly buffers: Array<Buffer>
  declare private references: number
  /** Gives back another batch, whose buffers this one reads in place. */
  declare private readonly giveBack: (() => void) | undefined

  constructor(allocator: Allocator, giveBack?: () => void) {
    this.allocator = allocator
    this.giveBack = giveBack
    this.buffers = []
    this.references = 1
    allocator.meter.liveBatches += 1
  }

  /** Runs `make` with a new lease, which is given up if it throws. */
  static use<T>(allocator: Allocator, make: (lease: Lease) => T, giveBack?: () => void): T {
    const lease = new Lease(allocator, giveBack)
    try {
      return make(lease)
    } catch (error) {
      lease.release()
      throw error
    }
  }

  take<B extends Buffer>(type: BufferType<B>, length: number): B {
    return this.adopt(this.allocator.take(type, length))
  }

  /** Takes over a buffer from the same allocator. */
  adopt<B extends Buffer>(buffer: B): B {
    this.buffers.push(buffer)
    return buffer
  }

  assertHeld(): void {
    if (this.references === 0) failReleased()
  }

  retain(): void {
    this.assertHeld()
    this.references += 1
  }

  /** True when the batch has to be poisoned: this was its last reference, and checking is on. */
  release(): boolean {
    this.assertHeld()
    if (--this.references > 0) return false
    const allocator = this.allocator
    for (const buffer of this.buffers) allocator.free(buffer)
    allocator.meter.liveBatches -= 1
    this.giveBack?.()
    return allocator.policy.checking
  }
}

/** What any use of a released batch does. */
export const failReleased = (): never => {
  throw new Error("a batch was used after its release: it is only lent for the call, so retain it to keep it")
}

/** A batch whose buffers are leased. One made by a user has no lease and is never recycled. */
export interface Leased {
  readonly lease: Lease | undefined
}

export const retainLeased = (batch: Leased): void => batch.lease?.retain()

export const releaseLeased = (batch: Leased): void => {
  if (batch.lease?.release() !== true) return
  for (const key of Object.keys(batch)) {
    if (key !== "lease") Object.defineProperty(batch, key, { get: failReleased, enumerable: false })
  }
}
