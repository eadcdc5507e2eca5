/** `npm run example -- NAME …` */
import { Command } from "effect/cli"
import { runCommand } from "./cli.ts"
import { command as hops } from "./graphs/hops.ts"
import { command as pagerank } from "./graphs/pagerank.ts"
import { command as leaderboard } from "./leaderboard/command.ts"
import { command as logs } from "./logs/command.ts"
import { command as nexmark } from "./nexmark/main.ts"
import { command as revenue } from "./revenue/main.ts"
import { command as routes } from "./routes.ts"
import { command as wordcount } from "./wordcount.ts"

runCommand(
  Command.withSubcommands(Command.make("example"), [
    wordcount,
    nexmark,
    pagerank,
    hops,
    routes,
    leaderboard,
    logs,
    revenue
  ])
)
