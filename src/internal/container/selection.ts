/**
 * Selections of named fields from a table, a column at a time. Numbers and codes are shared or gathered, and instants
 * and decimals become numbers without a value being made.
 */
import type * as Schema from "effect/Schema"
import { canGenerate } from "../value/index.ts"
import type { Lease } from "./allocator.ts"
import { arrayOfLength, mapSteadily } from "./arrays.ts"
import { fieldReader, hasColumns, packedReader } from "./emitRead.ts"
import { gatherF64 } from "./gather.ts"
import { fieldNode, type Layout, layoutOfSchema, millisLeaf, type Node } from "./layout.ts"
import { emitSelector, sourceOperand } from "./operand.ts"
import { Program } from "./program.ts"
import { perLayout } from "./reuse.ts"
import type { Step } from "./steps.ts"
import type * as Table from "./table.ts"
import { type Coded, failNotNumeric, LeasedVectors, type Selector, type Vectors } from "./vectors.ts"

/** The first `count` of `rows`, in order. Where they are consecutive, a column's own memory is their vector. */
export interface Chosen {
  readonly rows: Uint32Array
  readonly count: number
}

type Vector = Float64Array | ReadonlyArray<unknown> | Coded<unknown>

type Picker<V = Vector> = (table: Table.Table, chosen: Chosen, lease: Lease) => V

export interface Selection {
  /** Whether some vector is in a form that a loop over rows cannot give. */
  readonly isCompact: boolean
  readonly pick: Picker<Vectors>
}

/** The fields that a step reads, if it only selects named fields that generated code takes from their own columns. */
export const fieldsSelected = (schema: Schema.Schema<unknown>, step: Step): ReadonlyArray<string> | undefined =>
  canGenerate && step._tag === "Select" ? namedFields(layoutOfSchema(schema), step.selectors) : undefined

const namedFields = ({ root }: Layout, selectors: ReadonlyArray<Selector>): ReadonlyArray<string> | undefined => {
  const keys = selectors.flatMap(({ select }): ReadonlyArray<unknown> => [select].flat())
  return keys.every((key): key is string => typeof key === "string" && hasColumns(root, key)) ? keys : undefined
}

/** By the JSON of a selector, so that workers and later runs share code that is already optimized. */
const pickersOf = perLayout(() => new Map<string, Picker>())

/** `undefined` unless every selector names fields that have columns of their own. */
export const selectionOf = (layout: Layout, selectors: ReadonlyArray<Selector>): Selection | undefined => {
  if (namedFields(layout, selectors) === undefined) return undefined
  const known = pickersOf(layout)
  const pickers = selectors.map((selector) => {
    const name = JSON.stringify([selector.select, selector.numeric, selector.instant, selector.packed, selector.coded])
    return known.get(name) ?? known.set(name, pickerOf(layout, selector)).get(name)!
  })
  return {
    isCompact: selectors.some((selector) => isCoded(layout, selector) || isPacked(layout, selector)),
    pick: (table, chosen, lease) => {
      const vectors = mapSteadily(pickers, (pick) => pick(table, chosen, lease))
      const coded = mapSteadily(vectors, (vector) => "codes" in vector ? vector : undefined)
      const columns = mapSteadily(vectors, (vector) => "codes" in vector ? [] : vector)
      return new LeasedVectors(chosen.count, columns, coded.some(Boolean) ? coded : undefined, lease)
    }
  }
}

/** The nodes of a field: one, or one for each member of a union. */
const nodesOf = (node: Node, select: Selector["select"]): Array<Node | undefined> =>
  node._tag === "Union"
    ? node.members.flatMap(({ root }) => nodesOf(root, select))
    : [typeof select === "string" ? fieldNode(node, select) : undefined]

const isCoded = ({ root }: Layout, { coded, numeric, select }: Selector): boolean =>
  coded === true && !numeric &&
  nodesOf(root, select).every((node) => node?._tag === "String" || node?._tag === "Literals")

const kindOf = (node: Node | undefined): string | undefined =>
  node?._tag === "Optional" ? kindOf(node.inner) : node?._tag === "Built" ? node.shape._tag : node?._tag

const isPacked = ({ root }: Layout, { numeric, packed, select }: Selector): boolean => {
  const kinds = new Set(nodesOf(root, select).flatMap((node) => node === undefined ? [] : [kindOf(node)]))
  return packed === true && !numeric && kinds.size === 1 &&
    (kinds.has("Decimal") || kinds.has("Duration") || kinds.has("Int"))
}

const isConsecutive = ({ count, rows }: Chosen): boolean => rows[count - 1] - rows[0] === count - 1

const pickerOf = (layout: Layout, selector: Selector): Picker => {
  const { instant, numeric, select } = selector
  const node = typeof select === "string" ? fieldNode(layout.root, select) : undefined
  const isNumber = node?._tag === "Number" || node?._tag === "Int"
  const leaf = instant === true || (numeric && isNumber) ? millisLeaf(node) : undefined
  if (leaf !== undefined) {
    return (table, chosen, lease) => {
      const [{ values }, { count, rows }] = [table.columns[leaf.index] as Table.Numbers, chosen]
      if (isConsecutive(chosen)) return values.subarray(rows[0], rows[0] + count)
      return gatherF64(values, rows, 0, count, lease.take(Float64Array, count)).subarray(0, count)
    }
  }
  const compact = isCoded(layout, selector)
    ? codedPicker(layout, select as string)
    : isPacked(layout, selector)
    ? packedPicker(layout, select as string)
    : undefined
  let general: Picker | undefined
  return (table, chosen, lease) =>
    compact?.(table, chosen, lease) ?? (general ??= generalPicker(layout, selector))(table, chosen, lease)
}

/** Fills `target` with a value for each chosen row. False if the row's code gave up. */
type Filler = (source: Table.Table, rows: Uint32Array, count: number, target: object) => boolean

const fillerOf = (emitValue: (program: Program) => string): Filler => {
  const program = new Program()
  program.line("for (let n = 0; n < count; n++) { const i = rows[n] | 0;")
  program.line(`target[n] = ${emitValue(program)}; } return true;`)
  return program.compileLoop("pick", "source, rows, count, target")
}

const generalPicker = (layout: Layout, selector: Selector): Picker => {
  const { instant, numeric } = selector
  const fill = fillerOf((program) => {
    const value = emitSelector(program, selector, sourceOperand(program, layout))
    const fail = numeric === true && instant !== true
      ? `${program.bind(failNotNumeric)}(${program.bind(selector)}, ${value})`
      : undefined
    if (fail !== undefined) program.line(`if (typeof ${value} !== "number") ${fail};`)
    return value
  })
  return (table, { count, rows }, lease) => {
    const values = numeric === true
      ? lease.take(Float64Array, count).subarray(0, count)
      : arrayOfLength<number>(count)
    fill(table, rows, count, values)
    if (numeric !== "usually" || !values.every((value) => typeof value === "number")) return values
    const numbers = lease.take(Float64Array, count).subarray(0, count)
    numbers.set(values)
    return numbers
  }
}

const packedPicker = ({ root }: Layout, name: string): Picker<Vector | undefined> => {
  const fill = fillerOf((program) => fieldReader(name, packedReader("return false;"))(program, root, "source", "i"))
  return (table, { count, rows }, lease) => {
    const values = lease.take(Float64Array, count)
    return fill(table, rows, count, values) ? values.subarray(0, count) : undefined
  }
}

/** The columns of a field of strings or literals: one, or one for each member of a union that has rows. */
const codedColumns = (node: Node, table: Table.Table, name: string): Array<Table.Coded> => {
  if (node._tag !== "Union") return [table.columns[(fieldNode(node, name) as { index: number }).index] as Table.Coded]
  const { members } = table.columns[node.index] as Table.Union
  return members.flatMap((member, tag) => member.length === 0 ? [] : codedColumns(node.members[tag].root, member, name))
}

const codedPicker = ({ root }: Layout, name: string): Picker<Vector | undefined> => {
  const readCode = fieldReader(
    name,
    (program, leaf, table, row) =>
      `${program.hoist(`${table}.columns[${(leaf as { index: number }).index}].codes`)}[${row}]`
  )
  const fill = fillerOf((program) => readCode(program, root, "source", "i"))
  return (table, chosen, lease) => {
    const [{ codes, dictionary }, ...others] = codedColumns(root, table, name)
    if (others.some((other) => other.dictionary !== dictionary)) return undefined
    const { count, rows } = chosen
    if (root._tag !== "Union" && isConsecutive(chosen)) {
      return { codes: codes.subarray(rows[0], rows[0] + count), dictionary }
    }
    const gathered = lease.take(Uint32Array, count)
    fill(table, rows, count, gathered)
    return { codes: gathered.subarray(0, count), dictionary }
  }
}
