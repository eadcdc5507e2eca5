/** Draws each ratio against its target, as SVG: `npm run -s bench -- --json | npx tsx bench/chart.ts > docs/ratios.svg` */
import { readFileSync } from "node:fs"

interface Result {
  readonly benchmark: string
  readonly ratios: Readonly<Record<string, number>>
  readonly required: Readonly<Record<string, number>>
}

const rows = readFileSync(0, "utf8").trim().split("\n").flatMap((line) => {
  const { benchmark, ratios, required } = JSON.parse(line) as Result
  return Object.entries(required).map(([key, target]) => ({
    label: `${benchmark}: ${key}`,
    value: ratios[key],
    target
  }))
})

const [width, middle, rowHeight, top, perDoubling] = [820, 540, 20, 40, 50]
const height = top + rows.length * rowHeight + 10
const text = (x: number, y: number, anchor: string, content: string): string =>
  `<text x="${x.toFixed(0)}" y="${y}" text-anchor="${anchor}">${content}</text>`

const bars = rows.map(({ label, target, value }, index) => {
  const y = top + index * rowHeight
  const length = Math.max(-180, Math.min(180, perDoubling * Math.log2(value / target)))
  const [x, color] = length < 0 ? [middle + length, "#d95f02"] : [middle, "#1b7f9e"]
  return text(350, y + 12, "end", label)
    + `<rect x="${x.toFixed(0)}" y="${y}" width="${Math.abs(length).toFixed(0)}" height="15" fill="${color}"/>`
    + text(middle + Math.max(0, length) + 6, y + 12, "start", `${Number(value.toPrecision(3))} of ${target}`)
})

console.log([
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="12">`,
  `<rect width="${width}" height="${height}" fill="white"/>`,
  text(middle, 24, "middle", "← misses its target | passes it → (logarithmic)"),
  ...bars,
  `<path d="M${middle} ${top - 6}V${height - 6}" stroke="black"/>`,
  "</svg>"
].join("\n"))
