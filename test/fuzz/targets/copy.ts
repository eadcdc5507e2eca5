/** The lines of PostgreSQL's `COPY … TO`, from which a snapshot is read. */
import { DataflowError } from "effect-dataflow"
import { deepStrictEqual, ok } from "node:assert"
import { copyLine } from "../copy.ts"
import { mutate } from "../mutate.ts"
import { judge, type Target } from "../target.ts"

const values = [null, "", "0", "-0", "007", "-12", "999999999", "12345678901", "\\N", "a\tb\nc\\", "\b\f\r\v", "Zoë 😀"]
const tokens = ["\t", "\n", "\r", "\\", "\\N", "\\t", "\\101", "\\x41", "\\.", "-", ".", "0", "7", " ", "é"]
const [plain, escaped] = ["\b\f\n\r\t\v\\", "bfnrtv\\"]

const print = (cell: string | null): string =>
  cell === null ? "\\N" : Array.from(cell, (c) => plain.includes(c) ? `\\${escaped[plain.indexOf(c)]}` : c).join("")

/** The cells, if the server could have written the line. */
const naive = (line: string): Array<string | null> | undefined => {
  const cells = line.slice(0, -1).split("\t").map((cell) =>
    cell === "\\N" ? null : cell.replace(/\\[^]/g, (pair) => plain[escaped.indexOf(pair[1])] ?? "")
  )
  return `${cells.map(print).join("\t")}\n` === line && cells.length === 4 && /^[1-9]\d*$/.test(cells[3] ?? "")
    ? cells
    : undefined
}

export default ((random) => {
  const valid = Buffer.from(`${[0, 1, 2].map(() => print(random.pick(values))).join("\t")}\t7\n`)
  const line = random.below(8) === 0 ? valid : Buffer.from(mutate(valid, random, tokens))
  // A control character that is not escaped can only stand for itself.
  const cells = naive(Array.from(String(line), (c) => "\b\f\r\v".includes(c) ? print(c) : c).join(""))
  const outcome = judge(DataflowError.DecodeError, () => copyLine(line), (row) => {
    ok(cells !== undefined, "a line was read that is no row of the table")
    deepStrictEqual(
      row?.map((cell) => cell === null ? null : String(cell)),
      cells[3] === "7" ? cells.slice(0, 3) : undefined
    )
  })
  ok(outcome === "read" || cells === undefined || /\\[\b\f\r\v]/.test(String(line)), "a valid line was refused")
  return outcome
}) satisfies Target
