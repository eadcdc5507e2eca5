/** The revenue example as a job, which follows the database that `FOLLOWED` gives the options of. */
import { Effect, Layer, Schema } from "effect"
import { Job, Worker } from "effect-dataflow"
import * as Replication from "effect-dataflow/node/Replication"
import { revenueOf } from "../../examples/revenue/dataflow.ts"

export const revenue = Job.make("revenue", { args: Schema.String, dataflow: revenueOf })

export const followed = Layer.unwrap(Effect.sync(() => Replication.layer(JSON.parse(process.env.FOLLOWED!))))

export default Worker.entry({ jobs: [revenue], layer: followed })
