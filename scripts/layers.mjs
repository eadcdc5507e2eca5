// A rule for the linter: imports keep to the layers of docs/architecture.md, type-only ones included.
import { dirname, join, relative } from "node:path"
import { fileURLToPath } from "node:url"

const src = fileURLToPath(new URL("../src", import.meta.url))

/** Each folder, lowest first, with the public modules that belong to it. Folders in one row may not import each other. */
const layers = [
  { "internal/value": ["DataflowError", "Key", "Value", "Wire"] },
  { "internal/container": ["Allocation", "Arrow", "Columnar", "Container", "Vectors"] },
  { "internal/engine/progress": ["Frontier", "Timestamp"] },
  { "internal/engine/graph": [] },
  { "internal/engine/runtime": ["Exchange"] },
  { "internal/state": [] },
  { "internal/operators/record": ["Loop", "Operator"] },
  { "internal/operators/aggregate": ["Aggregate"] },
  {
    "internal/operators/window": ["Window"],
    "internal/operators/keyed": ["Keyed"],
    "internal/operators/join": ["Join"],
    "internal/operators/collection": ["Arrangement"]
  },
  { "internal/io/source": ["Sink", "Source"] },
  { "internal/io/formats": [] },
  { "internal/io/connector": [] },
  { "internal/io/sql": ["Postgres"], "internal/io/capture": ["Capture"] },
  {
    "internal/driver": [
      "Checkpoint",
      "CheckpointSql",
      "Collection",
      "Dataflow",
      "Diagnostics",
      "Job",
      "Stream",
      "View",
      "Worker"
    ]
  },
  { "internal/testing": ["Testing", "index"] },
  {
    "node/internal/files": ["node/ArrowFiles", "node/Files", "node/Parquet"],
    "node/internal/threads": ["node/Preload", "node/Threads"],
    "node/internal/dashboard": ["node/Dashboard"],
    "node/internal/kafka": ["node/Kafka"],
    "node/internal/replication": ["node/Replication"],
    "node/internal/nats": ["node/Nats"]
  },
  { "node/internal/checkpoint": ["node/CheckpointDirectory"], "node/internal/network": ["node/Network"] },
  { "node/internal/cluster": ["node/Cluster"], "node/internal/command": [] }
]

const folders = layers.flatMap((row, rank) =>
  Object.entries(row).map(([folder, modules]) => ({ folder, modules, rank }))
)

/** The folder that a file is in or belongs to. */
const homeOf = (file) => {
  const path = relative(src, file).replaceAll("\\", "/")
  return folders.find(({ folder, modules }) =>
    path.startsWith(`${folder}/`) || modules.includes(path.replace(/\.ts$/, ""))
  )
}

const faultOf = (file, specifier, byFace) => {
  const own = homeOf(file)
  if (own === undefined) return "This file has no place in scripts/layers.mjs."
  if (/^node:|^@effect\/platform-node/.test(specifier)) {
    return own.folder.startsWith("node/") ? undefined : "Only src/node may use Node."
  }
  if (!specifier.startsWith(".")) return undefined
  const target = join(dirname(file), specifier)
  const other = homeOf(target)
  if (other === undefined || other === own) return undefined
  if (other.rank >= own.rank) return `${own.folder} may not import ${other.folder}: see docs/architecture.md.`
  const isInside = relative(src, target).includes("internal")
  return byFace && isInside && !specifier.endsWith("/index.ts")
    ? "Import another folder through its face, index.ts."
    : undefined
}

const imports = {
  create(context) {
    const check = ({ source }, byFace = true) => {
      const message = typeof source?.value === "string" ? faultOf(context.filename, source.value, byFace) : undefined
      if (message !== undefined) context.report({ node: source, message })
    }
    return {
      ImportDeclaration: check,
      // What is loaded on demand must not come with its face.
      ImportExpression: (node) => check(node, false),
      TSImportType: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check
    }
  }
}

export default { meta: { name: "layers" }, rules: { imports } }
