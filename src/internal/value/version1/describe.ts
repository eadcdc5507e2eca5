/** How version 1 described a Schema that had no structure of its own. Stored descriptions are compared with this text. */
import * as AST from "effect/SchemaAST"
import { nameOf } from "../ast.ts"
import { describeConstant } from "../describe.ts"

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
