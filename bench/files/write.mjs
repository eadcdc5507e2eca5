// Writes a CSV file of at least so many bytes, and prints how many rows it has.
import { openSync, writeSync } from "node:fs"

const [path, size] = process.argv.slice(2)
const file = openSync(path, "w")
let [bytes, rows] = [writeSync(file, "at,sensor,value,note\n"), 0]
while (bytes < Number(size)) {
  let text = ""
  for (const end = rows + 10_000; rows < end; rows++) {
    text += `${1_700_000_000_000 + rows - rows % 7 * 100},sensor-${rows * 31 % 500},${
      rows % 1000
    }.5,all is as it should be\n`
  }
  bytes += writeSync(file, text)
}
console.log(rows)
