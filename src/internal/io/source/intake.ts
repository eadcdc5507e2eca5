/**
 * Takes up the partitions that a worker is given. Before any of one listing is opened, it finds out which of those that
 * had ended have more, and how early those can be that will have to wait for a place.
 */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as EffectStream from "effect/Stream"
import type { Allotment } from "./dealer.ts"
import { readPartition } from "./fieldsRead.ts"
import type { Lanes } from "./lanes.ts"
import { type Progress, unread } from "./partition.ts"
import { partOf } from "./parts.ts"
import type { Reading } from "./reading.ts"

/** How many partitions are asked at once. */
const concurrency = 16

/** Partitions on their way to the lanes. */
interface Group {
  /** It stands for a deal, and not for one partition that is asked again. */
  readonly isRound: boolean
  readonly asked: ReadonlyArray<Progress>
  /** Those that are to be read, once that is known. */
  ready: ReadonlyArray<Progress> | undefined
}

export class Intake<A> {
  /** How many deals have reached the lanes. */
  rounds: number = 0
  private readonly reading: Reading<A>
  private readonly lanes: Lanes<A>
  private readonly groups: Array<Group> = []
  private hasBegun: boolean = false
  /** The partitions that are in a group or a lane, with the latest word of each that came meanwhile. */
  private readonly active: Map<string, "added" | "removed" | undefined> = new Map()

  constructor(reading: Reading<A>, lanes: Lanes<A>) {
    this.reading = reading
    this.lanes = lanes
  }

  get isBusy(): boolean {
    return this.groups.length > 0
  }

  /** The ledger has them when this returns, as a cut may come before the reader next runs. */
  accept({ added, removed, restored }: Allotment): void {
    const { active, reading: { ledger, source } } = this
    for (const progress of restored) ledger.set(progress)
    const listed = new Set(added)
    const unlisted = this.hasBegun
      ? []
      : [...ledger.values()].filter(({ finished, partition }) => !finished && !listed.has(partition))
    this.hasBegun = true
    const asked = [...unlisted]
    for (const { partition } of unlisted) active.set(partition, undefined)
    for (const name of removed) {
      if (active.has(name)) active.set(name, "removed")
      else if (ledger.get(name)?.finished === true) this.forget(name)
    }
    for (const name of added) {
      if (active.has(name)) {
        active.set(name, "added")
        continue
      }
      if (ledger.get(name) === undefined) ledger.set(unread(name))
      const progress = ledger.get(name)!
      const mayGrow = partOf(source, name).source.hasMore !== undefined || progress.suspended === true
      if (progress.finished && !mayGrow) continue
      active.set(name, undefined)
      asked.push(progress)
    }
    this.ask(asked, true)
  }

  /** A partition has left its lane, or has turned out to have no more. */
  release(name: string): void {
    const { active, reading: { ledger, source } } = this
    const word = active.get(name)
    active.delete(name)
    if (word === "removed") this.forget(name)
    if (word !== "added" || partOf(source, name).source.hasMore === undefined) return
    active.set(name, undefined)
    this.ask([ledger.get(name)!], false)
  }

  /** Moves the groups that are ready to the lanes, in order. True if that gave them any partition. */
  admit(): boolean {
    const { groups, lanes, reading: { ledger } } = this
    let any = false
    while (groups[0]?.ready !== undefined) {
      const { asked, isRound, ready } = groups.shift()!
      if (isRound) this.rounds++
      for (const progress of ready!) {
        if (progress !== ledger.get(progress.partition)) ledger.set(progress)
        lanes.add(progress)
        any = true
      }
      for (const { partition } of asked) if (ledger.get(partition)!.finished) this.release(partition)
    }
    return any
  }

  private forget(name: string): void {
    this.reading.ledger.delete(name)
    this.reading.link.status.tallies.delete(name)
  }

  private ask(asked: ReadonlyArray<Progress>, isRound: boolean): void {
    const { context, spawn } = this.reading
    const isPlain = !asked.some(({ finished }) => finished) && this.toSurvey(asked).length === 0
    const group: Group = { isRound, asked, ready: isPlain ? asked : undefined }
    this.groups.push(group)
    if (isPlain) return
    spawn(
      Effect.forEach(asked, (progress) => this.reopened(progress), { concurrency }).pipe(
        Effect.flatMap((all) => this.surveyed(all.filter(({ finished }) => !finished))),
        Effect.map((ready) => {
          group.ready = ready
          context.activate()
        })
      )
    )
  }

  private reopened(progress: Progress): Effect.Effect<Progress, unknown, unknown> {
    if (!progress.finished) return Effect.succeed(progress)
    const { suspended: _, ...rest } = progress
    return Effect.map(hasMore(this.reading, progress), (more) => more ? { ...rest, finished: false } : progress)
  }

  private toSurvey(all: ReadonlyArray<Progress>): Array<Progress> {
    const { source, timing } = this.reading
    if (timing._tag !== "Event" || timing.disorder === Infinity || source.earliest === undefined) return []
    return this.lanes.delayed(all).filter(({ watermark }) => watermark === -Infinity)
  }

  private surveyed(all: ReadonlyArray<Progress>): Effect.Effect<ReadonlyArray<Progress>, unknown, unknown> {
    const unknown = this.toSurvey(all)
    const found = Effect.forEach(unknown, (progress) => firstWatermark(this.reading, progress), { concurrency })
    return Effect.map(found, (watermarks) => {
      const known = new Map(unknown.map((progress, at) => [progress, { ...progress, watermark: watermarks[at] }]))
      return all.map((progress) => known.get(progress) ?? progress)
    })
  }
}

/** Whether a partition that has ended is worth reading on. A source that cannot say is read to find out. */
export const hasMore = <A>(
  { options, source }: Reading<A>,
  { partition, position }: Progress
): Effect.Effect<boolean, unknown, unknown> =>
  partOf(source, partition).source.hasMore === undefined
    ? Effect.succeed(true)
    : Effect.suspend(() => source.hasMore?.(partition, position[0], options()) ?? Effect.succeed(true))

/** No greater than the watermark that the partition's first record will give it, so it makes no record late. */
const firstWatermark = Effect.fnUntraced(
  function*<A>(
    { context, link, options, source, timesOf, timing }: Reading<A>,
    { partition, position }: Progress
  ): Effect.fn.Return<number, unknown, unknown> {
    if (timing._tag !== "Event") return -Infinity
    const said = yield* source.earliest!(partition, timing.field)
    if (said !== undefined) return said <= context.now() + timing.maxAhead ? said - timing.disorder : -Infinity
    if (source.position === undefined) return -Infinity
    const first = yield* readPartition(source, partition, {
      ...options(),
      from: position[0],
      fieldsRead: link.fieldsRead
    }).pipe(
      EffectStream.map((chunk) => timesOf!(chunk).first),
      EffectStream.filter((time) => time > -Infinity),
      EffectStream.runHead
    )
    return Option.getOrElse(first, () => -Infinity) - timing.disorder
  },
  // What is wrong with a partition comes out when it is read, after the records before it.
  Effect.orElseSucceed(() => -Infinity)
)
