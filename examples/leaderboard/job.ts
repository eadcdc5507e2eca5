/** The leaderboard's dataflow, which every thread loads. */
import { Schema } from "effect"
import { Aggregate, Collection, Dataflow, Job, Worker } from "effect-dataflow"

export const leaderboard = Job.make("leaderboard", {
  dataflow: () => {
    const scores = Collection.input({ schema: Schema.Struct({ player: Schema.String, points: Schema.Number }) })
    const totals = Collection.aggregate(scores, { key: "player", aggregate: { total: Aggregate.sum("points") } })
    return Dataflow.make({ inputs: { scores }, outputs: { totals } })
  }
})

export default Worker.entry({ jobs: [leaderboard] })
