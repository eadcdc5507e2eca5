/** The condition of one run. It is plain JSON: no number is infinite, and what is unknown or absent is `null`. */
import { Array as List, Boolean as Flag, Finite, Int, Literals, NullOr, String as Text, Struct } from "effect/Schema"

const Figures = Struct({
  /** Since the run began. */
  recordsIn: Finite,
  recordsOut: Finite,
  /** Time in its logic, in a source's reads and a sink's writes, and in its effects divided by their `concurrency`. */
  busyMillis: Finite,
  /** Time in which it could not run, because a reader had no room. */
  blockedMillis: Finite,
  /** Records a second, over the last second or so. Once the run has ended, over the whole run. */
  rateIn: Finite,
  rateOut: Finite,
  /** The shares of that same time, from 0 to 1. */
  busy: Finite,
  blocked: Finite,
  /** Batches that wait for it. */
  queued: Finite,
  stateEntries: Finite,
  stateBytes: Finite
})

const Operator = Struct({
  /** Its place in `operators`. Names need not be unique. */
  index: Int,
  name: Text,
  /** An `input` is fed by the program, and an `output` is read by it. */
  kind: Literals(["source", "input", "operator", "feedback", "output", "probe", "sink"]),
  /** The regions that it is in, outermost first. */
  regions: List(Text),
  /** The nested scopes that it is in, outermost first. Each has a number of its own within the run. */
  loops: List(Int),
  /** The earliest times that can still reach it on any worker, or that a source may still send. Empty once it is done. */
  frontier: List(Text),
  /** The sum over the workers, but for `busy` and `blocked`, which are the greatest. */
  total: Figures,
  /** By worker. */
  workers: List(Figures),
  /** The most records that one worker has read lately, divided by the mean: 1 is even. Gathered inputs have none. */
  skew: NullOr(Finite)
})

const Edge = Struct({
  /** Operators, by index, and their ports. */
  from: Int,
  output: Int,
  to: Int,
  input: Int,
  container: Text,
  /** How records change workers, such as `by user`, `broadcast` or `gather`. */
  exchange: NullOr(Text),
  /** It is the way back round a loop. */
  feedback: Flag,
  /** Records that have been read from it, in all and each second. */
  records: Finite,
  rate: Finite,
  queued: Finite
})

const Holder = Struct({
  /** As in `Diagnostics.Holder`. */
  kind: Literals(["input", "capability", "queue", "unaccounted"]),
  operator: Int,
  worker: NullOr(Int),
  time: Text,
  count: NullOr(Finite),
  waiting: NullOr(Literals(["backpressure", "paused"])),
  /** The edges from the holder to the output, in order, by their places in `edges`. */
  path: List(Int),
  text: Text
})

const Health = Literals(["healthy", "quiet", "slow", "hung"])

const Output = Struct({
  name: Text,
  operator: Int,
  /** Empty once it has ended. */
  frontier: List(Text),
  /** How long the frontier has been seen where it is. */
  stillMillis: Finite,
  /**
   * `quiet`: nothing is there to do. `slow`: work waits, and is being done. `hung`: work waits, and none has been done
   * for a while.
   */
  health: Health,
  /** Why it has that health, in a sentence. */
  diagnosis: Text,
  /** The first 32, of `holderCount`. */
  holders: List(Holder),
  holderCount: Int,
  /** Where it stands and who keeps it there, in lines. */
  text: Text
})

const progress = {
  records: Finite,
  late: Finite,
  ahead: Finite,
  rejected: Finite,
  /** In event time. There is none before the first record, or without event time. */
  watermark: NullOr(Finite),
  /** How far the watermark is behind the clock. */
  lagMillis: NullOr(Finite),
  /** What the source says is there to be read, in its own unit, such as bytes or messages. */
  backlog: NullOr(Finite),
  /** How long it has given no record. Only what is open has this. */
  idleMillis: NullOr(Finite)
}

const Partition = Struct({
  /** Its file, subject or whatever else the source calls it. */
  name: Text,
  worker: Int,
  /** `waiting`: it has not been opened yet. `idle`: it no longer holds the watermark back. */
  state: Literals(["waiting", "open", "idle", "finished"]),
  /** As text, of 200 characters at most. */
  position: NullOr(Text),
  ...progress
})

const BadRow = Struct({
  /** When it was seen. */
  at: Finite,
  kind: Literals(["rejected", "late", "ahead"]),
  partition: Text,
  /** Where in the partition, such as `line 12`. */
  place: NullOr(Text),
  /** This may quote the row. Each has 500 characters at most. */
  reason: Text,
  row: NullOr(Text)
})

const Source = Struct({
  name: Text,
  operator: Int,
  /** Over all its partitions: this run's counts, the source's watermark, the whole backlog and the least idleness. */
  ...progress,
  partitionCounts: Struct({ waiting: Int, open: Int, idle: Int, finished: Int }),
  /** 100 at most: those that are open and furthest behind come first, then those with bad rows. */
  partitions: List(Partition),
  /** The latest 20 that were rejected, and 5 examples of those that were late or ahead, newest first. */
  badRows: List(BadRow)
})

const Checkpoints = Struct({
  location: Text,
  everyMillis: Finite,
  /** Since this run's latest checkpoint was cut, or since the run began if it has stored none. */
  ageMillis: Finite,
  /** The checkpoint that the run resumed from. */
  resumedFrom: NullOr(Int),
  /** Stored by this run, and tried in vain. */
  count: Int,
  failures: Int,
  lastFailure: NullOr(Struct({ at: Finite, reason: Text })),
  /** The latest 20, newest first. */
  recent: List(Struct({
    id: Int,
    at: Finite,
    /** From the pause of the sources to the commit of the sinks. */
    durationMillis: Finite,
    /** All that a restart from it would read, and the part of that which it wrote. */
    bytes: Finite,
    writtenBytes: Finite
  }))
})

const Failure = Struct({
  /** The error's tag or name. */
  name: Text,
  /** Like `cause`, it may quote a row. */
  message: Text,
  operator: NullOr(Int),
  worker: NullOr(Int),
  /** The whole cause with its stacks, of 10,000 characters at most. */
  cause: Text
})

/** The condition of one run at one moment, across all its workers. Moments are milliseconds since 1970. */
export const Snapshot = Struct({
  /** Tells apart the runs under one monitor, in the order in which they began. */
  id: Int,
  name: Text,
  /** `starting`: it is being built or restored, or is catching up. `stopped`: it was interrupted or suspended. */
  status: Literals(["starting", "running", "finished", "stopped", "failed"]),
  failure: NullOr(Failure),
  /** The worst of its outputs'. */
  health: Health,
  startedAt: Finite,
  at: Finite,
  workers: Int,
  /** Those that did not answer within a second. Their figures are the last that they gave. */
  silentWorkers: List(Int),
  /** Each comes after those that it reads, feedback apart. There are none until the run has been built. */
  operators: List(Operator),
  edges: List(Edge),
  /** The operator that limits the run's speed, if one does. */
  bottleneck: NullOr(Struct({ operator: Int, worker: Int, text: Text })),
  /** Outputs, probes and sinks. */
  outputs: List(Output),
  sources: List(Source),
  checkpoints: NullOr(Checkpoints)
})

/** The condition of one run at one moment, across all its workers. */
export type Snapshot = typeof Snapshot.Type
