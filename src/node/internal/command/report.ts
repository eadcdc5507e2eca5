/** An inspection for people and for programs. Names and positions come from files, so they reach a terminal as text. */
import * as Formatter from "effect/Formatter"
import type { InspectedCheckpoint, InspectedPosition, Inspection } from "../../../Checkpoint.ts"

const mostPositions = 20

const plain = (text: string): string =>
  text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`)

const counted = (count: number, one: string, many: string = `${one}s`): string =>
  `${count.toLocaleString("en-US")} ${count === 1 ? one : many}`

const sized = (bytes: number): string => {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10))
  return power === 0 ? counted(bytes, "byte") : `${(bytes / 1024 ** power).toFixed(1)} ${"KMG"[power - 1]}iB`
}

const headline = ({ bytes, finished, id, version, whole, workers }: InspectedCheckpoint): string =>
  `Checkpoint ${id} is ${whole ? "whole" : "NOT WHOLE"}: ` + [
    sized(bytes),
    ...version === undefined ? [] : [`format ${version}`],
    ...workers === undefined ? [] : [counted(workers, "worker")],
    ...finished ? ["the last of a finished run"] : []
  ].join(", ")

const positionLine = ({ finished, partition, position, records, source, watermark }: InspectedPosition): string =>
  `  position of "${source}"${partition === source ? "" : ` in "${partition}"`}: ` + [
    position === undefined ? "not begun" : Formatter.format(position),
    ...records === undefined ? [] : [counted(records, "record")],
    ...Number.isFinite(watermark) ? [`watermark ${watermark}`] : [],
    ...finished ? ["finished"] : []
  ].join(", ")

const contents = ({ jobs, notes, positions, sinks, states }: InspectedCheckpoint): Array<string> => [
  ...jobs.map(({ args, name }) => `  job "${name}"${args === undefined ? "" : ` of ${Formatter.format(args)}`}`),
  ...states.flatMap(({ aggregates, bytes, entries, meaning, name, operator, schemas }) => [
    `  state "${name}" of "${operator}": ${counted(entries, "entry", "entries")}, ${sized(bytes)}`,
    `    ${schemas.join(" -> ")}`,
    ...[...Object.entries(meaning), ...Object.entries(aggregates)].map(([option, words]) => `    ${option}: ${words}`)
  ]),
  ...sinks.flatMap(({ bytes, name, schema }) => [`  sink "${name}": ${sized(bytes)}`, `    ${schema}`]),
  ...positions.toSorted((a, b) => Number(a.finished === true) - Number(b.finished === true))
    .slice(0, mostPositions).map(positionLine),
  ...positions.length > mostPositions
    ? [`  and ${counted(positions.length - mostPositions, "more position")}, which --json lists`]
    : [],
  ...notes.map((note) => `  ${note}`)
]

/** It shows the contents of the newest whole checkpoint, which is the one that a run would resume from. */
export const asText = ({ checkpoints, location, log }: Inspection): string => {
  const shown = checkpoints.find(({ whole }) => whole) ?? checkpoints.at(0)
  return [
    `${location} has ${counted(checkpoints.length, "checkpoint")}.`,
    ...checkpoints.flatMap((one) => [
      headline(one),
      ...one.damage.map((damage) => `  damage: ${damage}`),
      ...one === shown ? contents(one) : []
    ]),
    ...log === undefined ? [] : [
      log.damage === undefined
        ? `The log is whole: ${counted(log.entries, "entry", "entries")} to replay, ${sized(log.bytes)}`
        : `The log is NOT WHOLE: ${log.damage}`
    ]
  ].map(plain).join("\n")
}

/** What JSON has no word for becomes text or a list. */
export const asJson = (inspection: Inspection): string =>
  JSON.stringify(inspection, (_, value: unknown) => {
    if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value)
    return value instanceof Map || value instanceof Set || value instanceof Uint8Array ? [...value] : value ?? null
  })
