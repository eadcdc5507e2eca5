// Reads the public modules with TypeDoc, which follows re-exports, parses comments and gathers inherited members.
import { join } from "node:path"
import { Application, Comment, Converter, ReflectionKind, TSConfigReader } from "typedoc"
import ts from "typescript"
import { root } from "../builds.mjs"
import { declarationOf, memberOf } from "./declarations.mjs"

const isType = (node) => ts.isInterfaceDeclaration(node) || ts.isTypeAliasDeclaration(node)

/** Brands, what Effect gives a class, and the message that every error has. */
const isForTheLibrary = (name, node) =>
  /^[~[]/.test(name) || node.getSourceFile().isDeclarationFile || (name === "message" && ts.isAccessor(node))

const commentOf = (reflection) => {
  const comment = reflection.comment ?? (reflection.signatures?.[0] ?? reflection.getSignature)?.comment
  return {
    summary: Comment.combineDisplayParts(comment?.summary).trim(),
    examples: (comment?.getTags("@example") ?? []).map(({ content }) => Comment.combineDisplayParts(content).trim())
  }
}

/** Each public module, with its comment and its exports: the values as its source orders them, and then the types. */
export const readModules = async () => {
  const typedoc = await Application.bootstrap({
    entryPoints: ["src/*.ts", "src/node/*.ts"].map((pattern) => join(root, pattern)),
    exclude: [join(root, "src/index.ts")],
    tsconfig: join(root, "tsconfig.build.json"),
    excludeExternals: true,
    excludeInternal: true,
    disableGit: true,
    disableSources: true,
    skipErrorChecking: true,
    readme: "none",
    logLevel: "Error"
  }, [new TSConfigReader()])
  const nodes = new Map()
  typedoc.converter.on(Converter.EVENT_CREATE_DECLARATION, (context, reflection) => {
    const symbol = context.getSymbolFromReflection(reflection)
    nodes.set(reflection, (symbol && context.resolveAliasedSymbol(symbol).declarations) ?? [])
  })
  const project = await typedoc.convert()
  if (project === undefined || typedoc.logger.hasErrors()) throw new Error("TypeDoc could not read the source")

  const membersOf = (reflection) => {
    const members = (reflection.children ?? []).toSorted((a, b) => a.id - b.id).flatMap((member) => {
      const [node] = nodes.get(member) ?? []
      if (node === undefined || isForTheLibrary(member.name, node)) return []
      return [{ code: memberOf(member.name, node, String(member.type)), summary: commentOf(member).summary, node }]
    })
    // The fields of an error come from its Schema, in no order.
    return reflection.kindOf(ReflectionKind.Class) ? members.sort((a, b) => a.node.pos - b.node.pos) : members
  }

  const exportOf = (exported, module) => {
    const reflection = exported.isReference() ? exported.getTargetReflectionDeep() : exported
    const type = reflection.kindOf([ReflectionKind.Interface, ReflectionKind.TypeAlias])
    const node = nodes.get(reflection).find((node) => isType(node) === type) ?? nodes.get(reflection)[0]
    const isOwn = node.getSourceFile().fileName.endsWith(`src/${module.name}.ts`)
    return {
      name: exported.name,
      type,
      position: isOwn && !type ? node.pos : Infinity,
      code: declarationOf(exported.name, node),
      members: ts.isTypeAliasDeclaration(node) ? [] : membersOf(reflection),
      ...commentOf(reflection)
    }
  }
  const inOrder = (a, b) => a.type - b.type || a.position - b.position || (a.name < b.name ? -1 : 1)

  return project.children.map((module) => ({
    name: module.name,
    ...commentOf(module),
    exports: module.children.map((exported) => exportOf(exported, module)).sort(inOrder)
  })).sort((a, b) => a.name < b.name ? -1 : 1)
}
