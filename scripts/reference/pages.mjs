// The reference as Markdown: an index, and a page for each module.
import { readFileSync } from "node:fs"
import { join, posix } from "node:path"
import { root } from "../builds.mjs"

const notice = "<!-- Generated from the source's comments by `npm run reference`. -->"
const index = readFileSync(join(root, "src/index.ts"), "utf8")

/** Types that are in too many signatures to link from each. */
const everywhere = ["Key.Key", "Key.Of", "Named", "DataflowError"]

const paragraphs = (...parts) => parts.flat(Infinity).filter(Boolean).join("\n\n")
const block = (code) => `\`\`\`ts\n${code}\n\`\`\``
const inline = (code) => code.includes("`") ? `\`\` ${code} \`\`` : `\`${code}\``
const unwrapped = (text) => text.replace(/\s*\n\s*/g, " ")
const isInRoot = ({ name }) => index.includes(`export * as ${name} `)

/** Where each export is, by `Module.name`. Headings that differ only in case are numbered, as GitHub does it. */
const placesOf = (modules) =>
  new Map(modules.flatMap(({ exports, name: module }) => {
    const seen = [posix.basename(module), "values", "types"].map((heading) => heading.toLowerCase())
    return exports.map(({ name }) => {
      const heading = name.toLowerCase()
      const earlier = seen.filter((other) => other === heading).length
      seen.push(heading)
      return [`${posix.basename(module)}.${name}`, { module, anchor: earlier > 0 ? `${heading}-${earlier}` : heading }]
    })
  }))

const modulePage = (module, places) => {
  const short = posix.basename(module.name)
  /** A bare name is this module's own export, or else the only one of that name. */
  const placeOf = (name) => {
    const own = places.get(name.includes(".") ? name : `${short}.${name}`)
    const others = [...places].filter(([other]) => other.endsWith(`.${name}`))
    return own ?? (others.length === 1 ? others[0][1] : undefined)
  }
  const linkTo = (name) => {
    const place = placeOf(name)
    if (place === undefined) return inline(name)
    const page = place.module === module.name ? "" : `${posix.relative(posix.dirname(module.name), place.module)}.md`
    return `[${inline(name)}](${page}#${place.anchor})`
  }
  // A bare name in lower case is as likely to be an option as an export, and some in upper case are Effect's.
  const prose = (text) => text.replace(/`([A-Z]\w*(?:\.\w+)?)`/g, (plain, name) => isOurs(name) ? linkTo(name) : plain)
  const isOurs = (name) =>
    name.includes(".") || places.has(`${short}.${name}`) || /\w(Error|Options|Handle)$/.test(name)
  const types = module.exports.filter(({ type }) => type)
  const values = module.exports.filter(({ type }) => !type)

  const section = ({ code, examples, members, name, summary }) => {
    const mentioned = new Set(code.replace(/\/\*\*.*?\*\//gs, "").match(/\b[A-Z]\w+(?:\.\w+)?/g))
    const isElsewhere = (other) => other !== name && other !== short && !everywhere.includes(other)
    const related = [...mentioned].filter((other) =>
      isElsewhere(other) && isOurs(other) && placeOf(other) !== undefined
    )
    return [
      `### ${name}`,
      prose(summary),
      block(code),
      members.map(({ code, summary }) => `- ${inline(code)}${summary && `<br>${prose(unwrapped(summary))}`}`).join(
        "\n"
      ),
      related.length > 0 && `See ${related.map(linkTo).join(", ")}.`,
      examples.length > 0 && ["Example:", examples]
    ]
  }
  const groups = [["Values", values], ["Types", types]].filter(([, exports]) => exports.length > 0)
  return paragraphs(
    notice,
    `# ${short}`,
    block(
      isInRoot(module)
        ? `import { ${short} } from "effect-dataflow"`
        : `import * as ${short} from "effect-dataflow/${module.name}"`
    ),
    prose(module.summary),
    module.examples,
    groups.map(([title, exports]) => `**${title}:** ${exports.map(({ name }) => linkTo(name)).join(", ")}`),
    groups.map(([title, exports]) => [`## ${title}`, exports.map(section)])
  )
}

const indexPage = (modules) => {
  const firstSentence = (text) => unwrapped(text).split(/(?<=\.) /)[0]
  const table = (modules) =>
    [
      "| Module | What it has |",
      "|---|---|",
      ...modules.map(({ name, summary }) => `| [${name}](${name}.md) | ${firstSentence(summary)} |`)
    ].join("\n")
  return paragraphs(
    notice,
    "# API reference",
    "Every export, by module. To learn the library, start with the [tutorial](../tutorial.md).",
    "Most operators have two signatures: one takes the stream first, and the other is for `pipe`. In `Stream<A, E, R, T, C>`, "
      + "`A` is the type of records, `E` of errors, `R` of services, `T` of times and `C` of a pinned container. "
      + "Each example is a whole module, and `// =>` shows what it prints. One that needs a server only exports its program.",
    "## In `effect-dataflow`",
    table(modules.filter(isInRoot)),
    "## In `effect-dataflow/NAME`",
    "These need Node, an optional peer or a database, or are for tests, so the package's root leaves them out.",
    table(modules.filter((module) => !isInRoot(module)))
  )
}

/** The text of each page, by its path in the reference. */
export const pagesOf = (modules) => {
  const places = placesOf(modules)
  return new Map([
    ["README.md", `${indexPage(modules)}\n`],
    ...modules.map((module) => [`${module.name}.md`, `${modulePage(module, places)}\n`])
  ])
}
