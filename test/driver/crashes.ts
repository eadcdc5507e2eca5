/** npm run test:crashes -- --runs N [--only flights|leaderboard] [--from SEED] [--expected FILE] [INPUT] */
import { readFileSync } from "node:fs"
import { parseArgs } from "node:util"
import { flights, killAndResume } from "./kills.ts"
import { killLeaderboard } from "./leaderboard.ts"

const { positionals: input, values } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: "string", default: "10" },
    only: { type: "string" },
    from: { type: "string", default: "0" },
    expected: { type: "string" }
  }
})
const [runs, from] = [Number(values.runs), Number(values.from)]

const parts: Record<string, () => Promise<void>> = {
  async flights() {
    const expected = values.expected === undefined
      ? (await flights([...input, "--json", "--workers", "1"])).stdout
      : readFileSync(values.expected, "utf8")
    const deployments = ["--workers 1", "--workers 2", "--workers 3", "--processes 2 --workers 1"]
    let total = 0
    for (let seed = from; seed < from + runs; seed++) {
      const kills = await killAndResume(seed, { input, expected, deployments, mostKills: 2 })
      console.error(`seed ${seed}: exact, with ${kills} ${kills === 1 ? "kill" : "kills"}`)
      total += kills
    }
    console.log(`${runs} runs resumed through ${total} kills, and each left exactly the expected output`)
  },
  async leaderboard() {
    const { scores } = await killLeaderboard(from, runs, console.error)
    console.log(`the leaderboard was killed ${runs} times, and counted each of ${scores} acknowledged scores once`)
  }
}

const names = values.only === undefined ? Object.keys(parts) : [values.only]
if (!/^[1-9]\d*$/.test(values.runs) || !/^\d+$/.test(values.from) || !Object.hasOwn(parts, names[0])) {
  console.error(
    "Usage: npm run test:crashes -- --runs N [--only flights|leaderboard] [--from SEED] [--expected FILE] [INPUT]"
  )
  process.exit(2)
}
for (const name of names) await parts[name]()
