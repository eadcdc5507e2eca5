// Declarations as their authors wrote them, without their bodies. The compiler's own rendering would expand every alias.
import ts from "typescript"

const width = 110

/** `NoInfer` steers the compiler, and tells a reader nothing. */
const withoutHints = (node) => {
  if (ts.isTypeReferenceNode(node) && node.typeName.getText() === "NoInfer") {
    const [inner] = node.typeArguments
    const isLoose = ts.isConditionalTypeNode(inner) && ts.isIntersectionTypeNode(node.parent)
    return isLoose ? `(${withoutHints(inner)})` : withoutHints(inner)
  }
  const { text } = node.getSourceFile()
  let [written, at] = ["", node.getStart()]
  ts.forEachChild(node, (child) => {
    written += text.slice(at, child.getStart()) + withoutHints(child)
    at = child.end
  })
  return written + text.slice(at, node.end)
}

/** A node's text, with its later lines moved left as far as its first was indented. */
const textOf = (node) => {
  const file = node.getSourceFile()
  const start = file.getLineStarts()[file.getLineAndCharacterOfPosition(node.getStart()).line]
  const [indent] = /^ */.exec(file.text.slice(start))
  return withoutHints(node).replaceAll(`\n${indent}`, "\n")
}

const indented = (text) => `  ${text.replaceAll("\n", "\n  ")}`

const oneLine = (text) =>
  text.replace(/\/\*\*.*?\*\//gs, "").replace(/([^\s{(<[,|&=?:>])\s*\n\s*(?=readonly |\w+\??[:(])/g, "$1; ")
    .replace(/\s+/g, " ").replace(/([(<[]) | (?=[)>\]])/g, "$1").replace(/readonly (?=\w+\??:)/g, "")

/** A function's type parameters are inferred, so their defaults are left out. */
const typeParametersOf = (node) => {
  const written = ({ constraint, default: fallback, name }) =>
    name.text + (constraint ? ` extends ${textOf(constraint)}` : "") +
    (fallback && !ts.isFunctionLike(node) ? ` = ${textOf(fallback)}` : "")
  return node.typeParameters === undefined ? "" : oneLine(`<${node.typeParameters.map(written).join(", ")}>`)
}

const parameterOf = ({ dotDotDotToken, initializer, name, questionToken, type }) => {
  const written = textOf(type)
  const label = `${dotDotDotToken ? "..." : ""}${ts.isIdentifier(name) ? name.text : "options"}`
  const spaced = /^[&|]/.test(written) ? `\n${indented(written)}` : ` ${written}`
  return `${label}${(initializer ?? questionToken) ? "?" : ""}:${spaced}`
}

const signatureOf = (name, node) => {
  const parameters = node.parameters.map(parameterOf)
  const [head, result] = [name + typeParametersOf(node), node.type === undefined ? "" : `: ${textOf(node.type)}`]
  const short = `${head}(${parameters.join(", ")})${result}`
  if (parameters.length === 0 || (short.length <= width && !short.includes("\n"))) return short
  return `${head}(\n${parameters.map(indented).join(",\n")}\n)${result}`
}

const overloadsOf = (name, members) =>
  members.filter(ts.isCallSignatureDeclaration).flatMap((member) =>
    ts.getJSDocTags(member).some(({ tagName }) => tagName.text === "hidden")
      ? []
      : [...(member.jsDoc ?? []).map(textOf), signatureOf(name, member)]
  )

/** The constants of its own file that a Schema is made of, at any depth. They are where its fields are described. */
const partsOf = (declaration) => {
  const constants = declaration.getSourceFile().statements.filter(ts.isVariableStatement)
    .flatMap(({ declarationList }) => declarationList.declarations)
  const found = new Set([declaration])
  for (const { initializer } of found) {
    const names = oneLine(textOf(initializer)).match(/\w+/g)
    for (const constant of constants) if (names.includes(constant.name.getText())) found.add(constant)
  }
  return [...found].slice(1).map((part) =>
    [...(part.parent.parent.jsDoc ?? []).map(textOf), `const ${textOf(part)}`].join("\n")
  )
}

const variableOf = (name, declaration) => {
  const { initializer, type } = declaration
  const callable = type ?? initializer
  if (ts.isFunctionTypeNode(callable) || ts.isArrowFunction(callable)) return signatureOf(`function ${name}`, callable)
  if (type === undefined) return [`const ${name} = ${textOf(initializer)}`, ...partsOf(declaration)].join("\n\n")
  const overloads = ts.isTypeLiteralNode(type) ? overloadsOf(`function ${name}`, type.members) : []
  return overloads.length > 0 ? overloads.join("\n") : `const ${name}: ${textOf(type)}`
}

/** An export under its public name. The members of an interface or a class are left to `memberOf`. */
export const declarationOf = (name, node) => {
  if (ts.isVariableDeclaration(node)) return variableOf(name, node)
  if (ts.isFunctionDeclaration(node)) return signatureOf(`function ${name}`, node)
  if (ts.isTypeAliasDeclaration(node)) return textOf(node).replace(/^(export )?type \w+/, `type ${name}`)
  const head = name + typeParametersOf(node)
  const parents = (node.heritageClauses ?? []).map((clause) => ` ${oneLine(textOf(clause))}`).join("")
  if (ts.isClassDeclaration(node)) return `class ${head}${parents.replace(/\(\)\(.*/, "")}`
  const calls = overloadsOf("", node.members)
  return `interface ${head}${parents}${calls.length === 0 ? "" : ` {\n${calls.map(indented).join("\n")}\n}`}`
}

/** A member on one line. `inferred` is the type of one that has no annotation. */
export const memberOf = (name, node, inferred) => {
  const label = name + (node.questionToken ? "?" : "")
  if (ts.isFunctionLike(node) && !ts.isAccessor(node)) return oneLine(signatureOf(label, node))
  const type = node.type === undefined ? inferred : oneLine(textOf(node.type))
  const bare = node.questionToken ? type.replace(/ \| undefined$/, "").replace(/^\((\(.*)\)$/, "$1") : type
  return `${label}: ${bare.replace(/^\| /, "")}`
}
