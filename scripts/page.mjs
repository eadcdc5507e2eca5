// Builds the dashboard's page from dashboard/: one document, and a policy that allows its script and styles alone.
import { createHash } from "node:crypto"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { build } from "rolldown"
import { root } from "./builds.mjs"

const read = (path) => readFileSync(join(root, path), "utf8")
const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`

/** Dagre's file has Graphlib inside it. */
const bundled = ["preact", "@dagrejs/dagre", "@dagrejs/graphlib"]

export const buildPage = async () => {
  const { output: [{ code }] } = await build({
    input: join(root, "dashboard/main.tsx"),
    tsconfig: join(root, "dashboard/tsconfig.json"),
    platform: "browser",
    write: false,
    output: { format: "iife", minify: true, comments: false }
  })
  // Dagre has a NUL in a string. HTML's parser would replace it, and the script would no longer have its hash.
  const script = code.replaceAll("\0", "\\x00")
  if (/<\/script|<!--/i.test(script)) throw new Error("The dashboard's script has text that would end its element.")
  const styles = readdirSync(join(root, "dashboard/styles")).sort().map((name) => read(`dashboard/styles/${name}`))
    .join("").replace(/\s+/g, " ")
  const parts = {
    script,
    styles,
    icon: encodeURIComponent(read("dashboard/icon.svg").trim()),
    licences: bundled.map((name) => `${name}\n\n${read(`node_modules/${name}/LICENSE`)}`).join("\n")
  }
  return {
    html: read("dashboard/index.html").replace(/\{\{(\w+)\}\}/g, (_, name) => parts[name]),
    policy: [
      "default-src 'none'",
      `script-src ${hash(script)}`,
      `style-src ${hash(styles)}`,
      "connect-src 'self'",
      "img-src data:",
      "base-uri 'none'",
      "form-action 'none'",
      "frame-ancestors 'none'",
      "require-trusted-types-for 'script'"
    ].join("; ")
  }
}
