/** Every other thread and process starts from this module. */
import { Worker } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import { job, logging, ranksJob } from "./job.ts"

export default Worker.entry({ jobs: [job, ranksJob], containers: [Arrow.layer], layer: logging })
