/** Works out the worker that each record of a batch belongs to. Every path agrees with the hash of the key. */
import type * as Schema from "effect/Schema"
import * as Key from "../../Key.ts"
import { cached, canGenerate, Hash, hashDateTime, hasherOf as hasherOfShape, shapeOf } from "../value/index.ts"
import { fieldNode, type Layout, layoutOfSchema, millisLeaf, type Node } from "./layout.ts"
import { emitSelection, sourceOperand } from "./operand.ts"
import { Program } from "./program.ts"
import { perLayout } from "./reuse.ts"
import { type Coded, open } from "./table.ts"
import type { Minimal } from "./types.ts"

/** Fills `targets`, which has room for every record. */
export type Router<C> = (batch: C, peers: number, targets: Uint16Array) => void

export const compileRouter = <A, C>(
  container: Minimal<A, C>,
  schema: Schema.Schema<A> | undefined,
  key: Key.Key<never>
): Router<C> => {
  const hasher = (): Hash.Hasher => hasherOf(schema, key)
  if (container.view !== undefined && canGenerate) {
    const routerOf = cached((layout: Layout) =>
      remembered(columnRouters(layout), key, () => byColumn(layout, key) ?? generateRouter(layout, key, hasher()))
    )
    return (batch, peers, targets) => {
      const table = open(container.view!(batch))
      routerOf(table.layout)(table, peers, targets)
    }
  }
  if (container.read === undefined) throw new TypeError(`the records of a "${container.name}" container cannot be read`)
  let route: Router<ReadonlyArray<A>> | undefined
  return (batch, peers, targets) => {
    route ??= !canGenerate
      ? plainRouter(schema, key)
      : remembered(
        schema ? rowRouters(layoutOfSchema(schema)) : makeRouters(),
        key,
        () => generateRouter(undefined, key, hasher())
      )
    route(container.read!(batch), peers, targets)
  }
}

/** Throws what routing a batch would, and compiles nothing. */
export const rehearse = <A, C>(
  container: Minimal<A, C>,
  schema: Schema.Schema<A> | undefined,
  key: Key.Key<never>,
  batch: C
): void => {
  const layout = container.view && open(container.view(batch)).layout
  if (layout !== undefined && typeof key !== "function" && [key].flat().every((name) => hasColumn(layout, name))) return
  plainRouter(schema, key)(container.read!(batch), 2, new Uint16Array(container.count(batch)))
}

const hasColumn = ({ root }: Layout, name: string): boolean =>
  ["Number", "Int", "Date", "String", "Literals"].includes(fieldNode(root, name)?._tag ?? "")

const hasherOf = <A>(schema: Schema.Schema<A> | undefined, key: Key.Key<never>): Hash.Hasher =>
  hasherOfShape(shapeOf(Key.resolve(key as Key.Key<A>, schema).schema))

const plainRouter = <A>(schema: Schema.Schema<A> | undefined, key: Key.Key<never>): Router<ReadonlyArray<A>> => {
  const [{ get }, hash] = [Key.resolve(key as Key.Key<A>, schema), hasherOf(schema, key)]
  return (records, peers, targets) => {
    for (let i = 0; i < records.length; i++) targets[i] = Hash.workerOf(hash(get(records[i])), peers)
  }
}

const generateRouter = (layout: Layout | undefined, key: Key.Key<never>, hash: Hash.Hasher): Router<unknown> => {
  const program = new Program()
  program.line("for (let i = 0, count = source.length; i < count; i++) {")
  const value = emitSelection(program, key, sourceOperand(program, layout))
  program.line(`targets[i] = ${program.bind(Hash.workerOf)}(${program.bind(hash)}(${value}), peers); }`)
  return program.compileLoop("route", "source, peers, targets")
}

/** Routers by their key, so that workers and later runs share code that is already optimized. */
interface Routers {
  readonly byFunction: WeakMap<object, Router<unknown>>
  readonly byNames: Map<string, Router<unknown>>
}

const makeRouters = (): Routers => ({ byFunction: new WeakMap(), byNames: new Map() })
const [columnRouters, rowRouters] = [perLayout(makeRouters), perLayout(makeRouters)]

const remembered = (
  { byFunction, byNames }: Routers,
  key: Key.Key<never>,
  make: () => Router<unknown>
): Router<unknown> => {
  if (typeof key === "function") return byFunction.get(key) ?? byFunction.set(key, make()).get(key)!
  const name = JSON.stringify(key)
  return byNames.get(name) ?? byNames.set(name, make()).get(name)!
}

/** For keys made of fields of numbers, instants, strings and literals, which are hashed from their columns. */
const byColumn = (layout: Layout, key: Key.Key<never>): Router<unknown> | undefined => {
  if (typeof key === "function") return undefined
  const program = new Program()
  const hashOf = (name: string): string | undefined => emitHash(program, fieldNode(layout.root, name))
  let hash: string | undefined
  if (typeof key === "string") hash = hashOf(key)
  else {
    hash = "0"
    for (const name of new Set<string>(key)) {
      const field = hashOf(name)
      if (field === undefined) return undefined
      hash = `(${hash} + ${program.bind(Hash.hashField)}(${Hash.hashString(name)}, ${field}) | 0)`
    }
    hash = `${program.bind(Hash.finishStruct)}(${hash})`
  }
  if (hash === undefined) return undefined
  program.line("for (let i = 0, count = source.length; i < count; i++) {")
  program.line(`targets[i] = ${program.bind(Hash.workerOf)}(${hash}, peers); }`)
  return program.compileLoop("route", "source, peers, targets")
}

const emitHash = (program: Program, node: Node | undefined): string | undefined => {
  switch (node?._tag) {
    case "Built": {
      const millis = millisLeaf(node)
      return millis && `${program.bind(hashDateTime)}(${program.hoist(`source.columns[${millis.index}].values`)}[i])`
    }
    case "Number":
    case "Int":
    case "Date": {
      const values = program.hoist(`source.columns[${node.index}].values`)
      return `${program.bind(node._tag === "Date" ? Hash.hashDate : Hash.hashNumber)}(${values}[i])`
    }
    case "String":
    case "Literals": {
      const column = program.hoist(`source.columns[${node.index}]`)
      const hashes = program.hoist(`${program.bind(entryHashes)}(${column}, source.length)`)
      const code = `${program.hoist(`${column}.codes`)}[i]`
      return `(${hashes} === undefined ? ${
        program.bind(Hash.hashData)
      }(${column}.dictionary[${code}]) : ${hashes}[${code}])`
    }
    default:
      return undefined
  }
}

/** The hashes of a dictionary's first `filled` entries. */
interface Hashed {
  hashes: Int32Array
  filled: number
}

const known = new WeakMap<ReadonlyArray<unknown>, Hashed>()

/** The hash of each entry, unless the dictionary is longer than its batch and may never be seen again. */
const entryHashes = ({ dictionary }: Coded, rows: number): Int32Array | undefined => {
  let entry = known.get(dictionary)
  if (entry === undefined) {
    // A dictionary with an entry for each row is one batch's own.
    if (dictionary.length === rows) return undefined
    known.set(dictionary, entry = { hashes: new Int32Array(0), filled: 0 })
    if (dictionary.length > rows) return undefined
  }
  if (entry.hashes.length < dictionary.length) {
    const hashes = new Int32Array(Math.max(dictionary.length, 2 * entry.filled))
    hashes.set(entry.hashes)
    entry.hashes = hashes
  }
  for (; entry.filled < dictionary.length; entry.filled++) {
    entry.hashes[entry.filled] = Hash.hashData(dictionary[entry.filled])
  }
  return entry.hashes
}
