/**
 * Where a table keeps its values. Numbers and booleans, alone or as the fields of a struct, lie side by side in a typed
 * array, where the collector never looks. Anything else is on the heap.
 */
import type * as Schema from "effect/Schema"
import {
  canGenerate,
  type Fields,
  generateOnce,
  isInherited,
  isObject,
  quote,
  recordMaker,
  type Shape,
  shapeOf
} from "../value/index.ts"
import { footprint } from "./footprint.ts"
import { withRoom } from "./ids.ts"
import type { Accumulators } from "./types.ts"

export interface Columns<V> {
  /** The bytes that each id takes outside the heap. */
  readonly width: number
  /** Makes room for the ids below `limit`. */
  reserve(limit: number): void
  get(id: number): V
  set(id: number, value: V): void
  clear(id: number): void
  heapBytesAt(id: number): number
}

class HeapColumn<V> implements Columns<V> {
  readonly width: number = 0
  private readonly values: Array<V | undefined> = [undefined]

  reserve(limit: number): void {
    while (this.values.length < limit) this.values.push(undefined)
  }

  get(id: number): V {
    return this.values[id] as V
  }

  set(id: number, value: V): void {
    this.values[id] = value
  }

  clear(id: number): void {
    this.values[id] = undefined
  }

  heapBytesAt(id: number): number {
    return footprint(this.values[id])
  }
}

/** A number or a boolean. Without a field it is the whole value. */
interface Cell {
  readonly field: string | undefined
  readonly type: "number" | "boolean"
}

interface Access {
  read(cells: Float64Array, at: number): unknown
  /** False if the value is not as its Schema says. */
  write(cells: Float64Array, at: number, value: unknown): boolean
}

const interpreted = (layout: ReadonlyArray<Cell>): Access => ({
  read(cells, at) {
    const values = layout.map(({ type }, i) => type === "number" ? cells[at + i] : cells[at + i] === 1)
    return layout[0].field === undefined
      ? values[0]
      : Object.fromEntries(layout.map(({ field }, i) => [field, values[i]]))
  },
  write: (cells, at, value) =>
    layout.every(({ field, type }, i) => {
      const part = field === undefined ? value : isObject(value) ? (value as Fields)[field] : undefined
      if (typeof part !== type) return false
      cells[at + i] = Number(part)
      return true
    })
})

const compiled = (layout: ReadonlyArray<Cell>): Access => {
  const loads = layout.map(({ type }, i) => `cells[at + ${i}]${type === "number" ? "" : " === 1"}`)
  const parts = layout.map(({ field }) => field === undefined ? "value" : `value?.[${quote(field)}]`)
  const stores = layout.map(({ type }, i) =>
    `const p${i} = ${parts[i]}; if (typeof p${i} !== "${type}") return false; cells[at + ${i}] = +p${i};`
  )
  return {
    read: generateOnce(
      layout[0].field === undefined
        ? `return (cells, at) => ${loads[0]}`
        : recordMaker("cells, at", "", layout.map(({ field }, i) => [field!, loads[i]]))
    ),
    write: generateOnce(`return (cells, at, value) => { ${stores.join(" ")} return true }`)
  }
}

class TypedColumns<V> implements Columns<V> {
  readonly width: number
  private cells: Float64Array = new Float64Array(0)
  private readonly stride: number
  private readonly access: Access
  /** Values that are not as the Schema says. As on the heap, they are an error only once they must be encoded. */
  private readonly misfits: Map<number, V> = new Map()

  constructor(layout: ReadonlyArray<Cell>) {
    this.stride = layout.length
    this.width = 8 * layout.length
    this.access = canGenerate ? compiled(layout) : interpreted(layout)
  }

  reserve(limit: number): void {
    this.cells = withRoom(this.cells, limit * this.stride)
  }

  get(id: number): V {
    if (this.misfits.size > 0 && this.misfits.has(id)) return this.misfits.get(id)!
    return this.access.read(this.cells, id * this.stride) as V
  }

  set(id: number, value: V): void {
    if (!this.access.write(this.cells, id * this.stride, value)) this.misfits.set(id, value)
    else if (this.misfits.size > 0) this.misfits.delete(id)
  }

  clear(id: number): void {
    for (let at = id * this.stride; at < (id + 1) * this.stride; at++) this.cells[at] = 0
    if (this.misfits.size > 0) this.misfits.delete(id)
  }

  heapBytesAt(): number {
    return 0
  }
}

const cellOf = (shape: Shape, field: string | undefined): Cell | undefined =>
  shape._tag === "Number"
    ? { field, type: "number" }
    : shape._tag === "Boolean"
    ? { field, type: "boolean" }
    : undefined

const layoutOf = (shape: Shape): ReadonlyArray<Cell | undefined> =>
  shape._tag === "Struct" && shape.fields.length > 0
    ? shape.fields.map(({ name, optional, shape }) => optional || isInherited(name) ? undefined : cellOf(shape, name))
    : [cellOf(shape, undefined)]

export const columnsOf = <V>(schema: Schema.Schema<V> | undefined): Columns<V> => {
  const layout = layoutOf(shapeOf(schema))
  return layout.every((cell) => cell !== undefined) ? new TypedColumns(layout) : new HeapColumn()
}

export const columnsOver = <V>(accumulators: Accumulators<V>): Columns<V> => ({
  width: 0,
  reserve: (limit) => accumulators.reserve(limit),
  get: (id) => accumulators.partial(id),
  set(id, value) {
    accumulators.reset(id)
    accumulators.mergePartial(id, value)
  },
  clear: (id) => accumulators.reset(id),
  heapBytesAt: (id) => accumulators.bytesAt?.(id) ?? footprint(accumulators.partial(id))
})
