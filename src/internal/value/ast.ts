/** Questions about the decoded side of a Schema's syntax tree. */
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { describeValue } from "./plain.ts"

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

/** How a declared type is serialized: as itself, through a link to another Schema, or not at all. */
export const linkOf = cached((ast: AST.Declaration): AST.Link | "itself" | undefined => {
  if (builtIn(ast) === "Date" || builtIn(ast) === "Uint8Array") return "itself"
  const link = ast.annotations?.toCodec ?? ast.annotations?.toCodecJson
  if (typeof link !== "function") return undefined
  return (link as (parameters: ReadonlyArray<Schema.Top>) => AST.Link | undefined)(ast.typeParameters.map(schemaOf))
    ?? "itself"
})

/** The struct that holds the fields of a `Schema.Class`. */
export const classFields = (ast: AST.AST): AST.Objects | undefined => {
  if (ast._tag !== "Declaration" || builtIn(ast) !== undefined || ast.typeParameters.length !== 1) return undefined
  const [fields] = ast.typeParameters
  const link = linkOf(ast)
  return fields._tag === "Objects" && typeof link === "object" && link.to === fields ? fields : undefined
}

const children = (ast: AST.AST): ReadonlyArray<AST.AST> => {
  switch (ast._tag) {
    case "Arrays":
      return [...ast.elements, ...ast.rest]
    case "Objects":
      return [...ast.propertySignatures, ...ast.indexSignatures].map((member) => member.type)
    case "Union":
      return ast.types
    case "Suspend":
      return [ast.thunk()]
    case "Declaration": {
      const link = linkOf(ast)
      return typeof link === "object" ? [AST.toType(link.to)] : []
    }
    default:
      return []
  }
}

/** A generic recursive Schema can unfold for ever, repeating itself; this many nodes show all that it holds. */
const maxNodes = 5000

const reachable = (root: AST.AST): Array<AST.AST> => {
  const seen = new Set([root])
  for (const ast of seen) {
    if (seen.size > maxNodes) break
    for (const child of children(ast)) seen.add(child)
  }
  return [...seen]
}

/** Whether every value of the Schema is plain data as it stands. */
export const isPlain = (root: AST.AST): boolean =>
  reachable(root).every((ast) =>
    ast._tag === "Declaration"
      ? linkOf(ast) === "itself" || builtIn(ast) === "ReadonlyMap" || builtIn(ast) === "ReadonlySet"
      : ast._tag !== "Symbol" && ast._tag !== "UniqueSymbol"
  )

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

export const refusalOf = (root: AST.AST): string | undefined =>
  reachable(root).map(ownRefusal).find((refusal) => refusal !== undefined)

export const nameOf = (ast: AST.Declaration): string => {
  const name = builtIn(ast) ?? ast.annotations?.identifier ?? ast.annotations?.expected
  return typeof name === "string" ? name : "a declared type"
}

/** How many recursive references a description follows. */
const maxUnfolding = 3

/** The structure of a Schema as text, leaving out checks and annotations. */
export const describeAst = (ast: AST.AST, open: ReadonlyArray<AST.AST> = []): string => {
  const describe = (child: AST.AST): string => describeAst(child, open) + (AST.isOptional(child) ? "?" : "")
  switch (ast._tag) {
    case "Literal":
      return describeConstant(ast.literal)
    case "Enum":
      return `(${ast.enums.map(([, value]) => describeConstant(value)).join(" | ")})`
    case "Arrays":
      return `[${[...ast.elements.map(describe), ...ast.rest.map((rest) => `...${describe(rest)}`)].join(", ")}]`
    case "Objects":
      return `{ ${
        [
          ...ast.propertySignatures.map((field) => `${JSON.stringify(String(field.name))}: ${describe(field.type)}`),
          ...ast.indexSignatures.map((index) => `[${describe(index.parameter)}]: ${describe(index.type)}`)
        ].join(", ")
      } }`
    case "Union":
      return `(${ast.types.map(describe).join(" | ")})`
    case "Suspend":
      return open.includes(ast) || open.length >= maxUnfolding ? "recursive" : describeAst(ast.thunk(), [...open, ast])
    case "Declaration":
      return nameOf(ast) + (ast.typeParameters.length > 0 ? `<${ast.typeParameters.map(describe).join(", ")}>` : "")
    default:
      return ast._tag.toLowerCase()
  }
}

export const describeConstant = (value: unknown): string =>
  typeof value === "string" ? JSON.stringify(value) : describeValue(value)
