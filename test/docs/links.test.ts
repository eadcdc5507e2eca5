/** Every link within the manual leads to a file, and to a heading of it. Every page is in the index. */
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { expect, it } from "vitest"

const root = resolve(import.meta.dirname, "../..")
const index = join(root, "docs/README.md")
const pages = readdirSync(dirname(index)).filter((name) => name.endsWith(".md")).map((name) => join(root, "docs", name))

const proseOf = (page: string) => readFileSync(page, "utf8").replace(/^```.*?^```$/gms, "")

/** As GitHub derives them. */
const anchorsOf = (page: string) =>
  Array.from(
    proseOf(page).matchAll(/^#+ (.*)/gm),
    ([, heading]) => heading.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-")
  )

const linksOf = (page: string) =>
  Array.from(
    proseOf(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g),
    ([text, path, anchor]) => ({ page, text, target: path === "" ? page : join(dirname(page), path), anchor })
  )

it("has no broken link", () => {
  const broken = [join(root, "README.md"), ...pages].flatMap(linksOf).filter(({ anchor, target }) =>
    !existsSync(target) || anchor !== undefined && !anchorsOf(target).includes(anchor)
  )
  expect(broken).toEqual([])
})

it("lists every page in the index", () => {
  const listed = new Set([index, ...linksOf(index).map(({ target }) => target)])
  expect(pages.filter((page) => !listed.has(page))).toEqual([])
})
