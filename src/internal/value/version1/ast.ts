/** Questions about the decoded side of a Schema's syntax tree. */
import * as AST from "effect/SchemaAST"
import { builtIn, linkOf, nameOf, ownRefusal } from "../ast.ts"
import { describeConstant } from "../describe.ts"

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

export const refusalOf = (root: AST.AST): string | undefined =>
  reachable(root).map(ownRefusal).find((refusal) => refusal !== undefined)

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
