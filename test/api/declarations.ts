/** Reads the declarations that the compiler emitted, and finds those that a user can reach from the public modules. */
import { readdirSync, readFileSync } from "node:fs"
import { dirname, join, relative } from "node:path"

export interface Declaration {
  readonly file: string
  readonly name: string
  /** Without comments. */
  readonly text: string
  readonly documented: boolean
}

/** Where a name in a module comes from. `*` is a whole module. */
type Origin = readonly [file: string, name: string]

const withoutComments = (text: string) => text.replace(/^ *\/\*\*.*?\*\/\n|^\/\/#.*/gms, "")

/**
 * The compiler starts each statement, or its doc comment, at the margin. It also puts there the comments on the members of
 * a union, so a comment counts only if a keyword follows it.
 */
const statementStart = /^(?<!\*\/\n)(?=(?:\/\*\*(?:(?!\*\/).)*\*\/\n)*(?:import|export|declare|interface|type) )/ms

const parse = (folder: string, file: string) => {
  const declared = new Map<string, Declaration>()
  const origins = new Map<string, Origin>()
  const exported = new Map<string, string>()
  const text = readFileSync(join(folder, file), "utf8")
  for (const statement of text.split(statementStart)) {
    const code = withoutComments(statement).trim()
    const from = /from "(\.[^"]*)\.[jt]s";$/.exec(code)?.[1]
    const source = from === undefined ? undefined : join(dirname(file), `${from}.d.ts`)
    const list = /^(?:import|export) (?:type )?(?:\{(.*?)\}|\* as (\w+))/s.exec(code)
    for (const item of list === null ? [] : list[2] === undefined ? list[1].split(",") : [`* as ${list[2]}`]) {
      const [name, alias = name] = item.trim().replace(/^type /, "").split(" as ")
      if (source !== undefined) origins.set(alias, [source, name])
      if (name !== "" && code.startsWith("export")) exported.set(alias, source === undefined ? name : alias)
    }
    const name = /^(?:export )?(?:declare )?(?:abstract )?(?:const|function|class|interface|type|namespace) (\w+)/.exec(
      code
    )?.[1]
    if (name === undefined) continue
    const earlier = declared.get(name)
    const visible = code.replace(/^ +private .*\n/gm, "").replace(/^(export )?(declare )?/, "")
    const documented = earlier?.documented === true || statement.startsWith("/**")
    declared.set(name, {
      file,
      name,
      text: earlier === undefined ? visible : `${earlier.text}\n${visible}`,
      documented
    })
    if (code.startsWith("export")) exported.set(name, name)
  }
  return { declared, origins, exported }
}

export const publicApi = (folder: string) => {
  const parsed = new Map<string, ReturnType<typeof parse>>()
  const moduleAt = (file: string) => parsed.get(file) ?? parsed.set(file, parse(folder, file)).get(file)!
  const find = (file: string, name: string): Declaration | undefined => {
    const { declared, exported, origins } = moduleAt(file)
    const local = declared.has(name) || origins.has(name) ? name : exported.get(name) ?? name
    const origin = origins.get(local)
    return declared.get(local) ?? (origin === undefined || origin[1] === "*" ? undefined : find(...origin))
  }
  const mentioned = ({ file, text }: Declaration) =>
    [...text.matchAll(/(?:import\("(\.[^"]*)\.[jt]s"\)|(\w+))(?:\.(\w+))?/g)].flatMap(([, path, name, member]) => {
      const origin = path === undefined ? moduleAt(file).origins.get(name) : [join(dirname(file), `${path}.d.ts`), "*"]
      return (origin?.[1] === "*" ? member && find(origin[0], member) : find(file, name)) || []
    })

  const files = (readdirSync(folder, { recursive: true }) as Array<string>)
    .filter((file) => file.endsWith(".d.ts") && !file.includes("internal")).sort()
  const modules = files.map((file) => ({
    name: relative(".", file).replace(/\.d\.ts$/, ""),
    exports: [...moduleAt(file).exported.keys()].sort().map((name) => ({ name, declaration: find(file, name) }))
  }))
  const exported = new Set(modules.flatMap(({ exports }) => exports.flatMap(({ declaration }) => declaration ?? [])))
  const reachable = new Set(exported)
  for (const declaration of reachable) for (const other of mentioned(declaration)) reachable.add(other)
  return { modules, supporting: [...reachable].filter((declaration) => !exported.has(declaration)) }
}
