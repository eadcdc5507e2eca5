/**
 * What lets a dataflow that is described again run code that is already optimized, although its Schemas and closures
 * are new objects. Code is shared only where it will see the same kinds of records and call the same functions, so
 * that no call site becomes megamorphic.
 */
import type * as Schema from "effect/Schema"
import * as Value from "../../Value.ts"
import { cached, type Compiled, identityOf, type Shape, somePart } from "../value/index.ts"
import type { Layout } from "./layout.ts"

const representatives = new Map<string, Layout>()
const mostRepresentatives = 1024

/** The first layout seen of those that describe the same values. Code generated for it serves them all. */
export const representativeOf: (layout: Layout) => Layout = cached((layout: Layout): Layout => {
  // A declared type's codec, and the names that a record allows, are not part of a shape's identity.
  const isOwn = (part: Shape): boolean =>
    part._tag === "Opaque" || (part._tag === "Collection" && part.type === "Record")
  if (somePart(layout.shape, isOwn)) return layout
  if (representatives.size >= mostRepresentatives) representatives.clear()
  const identity = identityOf(layout.shape)
  return representatives.get(identity) ?? representatives.set(identity, layout).get(identity)!
})

/** Caches what is generated for a layout, for every layout of the same values. */
export const perLayout = <V>(generate: (layout: Layout) => V): (layout: Layout) => V => {
  const shared = cached(generate)
  return cached((layout: Layout) => shared(representativeOf(layout)))
}

/** While a job is being described: the code of each of its record operators, and how many it has made so far. */
let current: { readonly sites: Array<Compiled>; made: number } | undefined = undefined

/** The code of the record operator that is being described, if it is part of a job. */
export const nextSite = (): Compiled | undefined => current && (current.sites[current.made++] ??= new Map())

/** How many different arguments of one job keep their code. */
const mostArguments = 32

/**
 * A job describes the same graph whenever its arguments are equal, so its nth operator has closures of the same
 * function each time. V8 inlines those as it does a single closure.
 */
export const keepingCode = <Args, D>(
  schema: Schema.Schema<Args> | undefined,
  describe: (args: Args) => D
): (args: Args) => D => {
  const known: Array<{ readonly args: Args; readonly sites: Array<Compiled> }> = []
  const areEqual = (a: Args, b: Args): boolean => {
    try {
      return Value.equivalence(schema)(a, b)
    } catch {
      // Arguments that are not data can still run on one thread.
      return a === b
    }
  }
  return (args) => {
    let entry = known.find((entry) => areEqual(entry.args, args))
    if (entry === undefined && known.unshift(entry = { args, sites: [] }) > mostArguments) known.pop()
    const outer = current
    current = { sites: entry.sites, made: 0 }
    try {
      return describe(args)
    } finally {
      current = outer
    }
  }
}
