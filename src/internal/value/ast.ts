/** Questions about single nodes of a Schema's syntax tree. */
import * as Schema from "effect/Schema"
import type * as AST from "effect/SchemaAST"

/** Caches a function of an object for as long as that object lives. */
export const cached = <K extends object, V>(compute: (key: K) => V): (key: K) => V => {
  const cache = new WeakMap<K, V>()
  return (key) => {
    if (!cache.has(key)) cache.set(key, compute(key))
    return cache.get(key) as V
  }
}

export const schemaOf = <A = unknown>(ast: AST.AST): Schema.Codec<A> => Schema.make<Schema.Codec<A>>(ast)

/** The name of one of Effect's own declarations or checks, such as `Date` or `isInt`. */
export const builtIn = (node: { readonly annotations: object | undefined }): string | undefined => {
  const id = (node.annotations as { readonly representation?: { readonly id?: string } } | undefined)?.representation
    ?.id
  return id?.startsWith("effect/schema/") ? id.slice("effect/schema/".length) : undefined
}

/** A node's checks, with groups opened. */
export const filtersOf = (checks: ReadonlyArray<AST.Check<unknown>> = []): Array<AST.Filter<unknown>> =>
  checks.flatMap((check) => check._tag === "Filter" ? [check] : filtersOf(check.checks))

export const isInteger = (node: AST.AST): boolean => filtersOf(node.checks).some((check) => builtIn(check) === "isInt")

/** Effect puts an annotation on a node's last check, if it has any, so the latest that has it wins. */
export const annotationOf = (node: AST.AST, key: string): unknown =>
  [node, ...node.checks ?? []].findLast(({ annotations }) => annotations?.[key] !== undefined)?.annotations?.[key]

/** How a declared type is serialized: as itself, through a link to another Schema, or not at all. */
export const linkOf = cached((ast: AST.Declaration): AST.Link | "itself" | undefined => {
  if (builtIn(ast) === "Date" || builtIn(ast) === "Uint8Array") return "itself"
  const link = ast.annotations?.toCodec ?? ast.annotations?.toCodecJson
  if (typeof link !== "function") return undefined
  return (link as (parameters: ReadonlyArray<Schema.Top>) => AST.Link | undefined)(ast.typeParameters.map(schemaOf))
    ?? "itself"
})

export const nameOf = (ast: AST.Declaration): string => {
  const name = builtIn(ast) ?? ast.annotations?.identifier ?? ast.annotations?.expected
  return typeof name === "string" ? name : "a declared type"
}

/** Why this node, leaving its children aside, cannot be serialized. */
export const ownRefusal = (ast: AST.AST): string | undefined => {
  if (ast._tag === "Declaration" && linkOf(ast) === undefined) {
    return `the Schema of ${nameOf(ast)} does not say how to serialize it; `
      + "use Schema.Class, or give the declaration a toCodec annotation"
  }
  const hasSymbolKey = ast._tag === "Objects" && (
    ast.propertySignatures.some((field) => typeof field.name === "symbol")
    || ast.indexSignatures.some((index) => index.parameter._tag === "Symbol")
  )
  return hasSymbolKey ? "a field named by a symbol cannot be serialized; name it with a string" : undefined
}
