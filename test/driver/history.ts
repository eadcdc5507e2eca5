/** What clients of a durable dataflow did and saw over several runs, and whether the manual's promises allow it. */

/** One call that writes the number `write` to both inputs. Moments are on one counter, over all runs. */
export interface Call {
  readonly write: number
  readonly id: string | undefined
  readonly began: number
  /** Absent if the call failed, or its run crashed first. */
  acknowledged?: { readonly at: number; readonly time: number; readonly repeated: boolean }
}

/** A record with the time at which it entered. */
export interface Row {
  readonly write: number
  readonly input: string
  readonly time: number
}

export interface Reading {
  readonly began: number
  /** The output's frontier, taken before the rows. */
  readonly frontier: number
  readonly rows: ReadonlyArray<Row>
}

export interface History {
  readonly calls: Array<Call>
  readonly readings: Array<Reading>
}

const text = (rows: ReadonlyArray<Row>) =>
  rows.map(({ input, time, write }) => `${write}${input}@${time}`).sort().join()

/** Every promise that is broken, given the rows that are there in the end. */
export const violations = ({ calls, readings }: History, final: ReadonlyArray<Row>): Array<string> => {
  const found: Array<string> = []
  const timeOf = (write: number) => final.find((row) => row.write === write)?.time
  for (const write of new Set(final.map((row) => row.write))) {
    const [rows, time] = [final.filter((row) => row.write === write), timeOf(write)!]
    if (!calls.some((call) => call.write === write)) found.push(`${write} was never written`)
    if (text(rows) !== text(["a", "b"].map((input) => ({ write, input, time })))) {
      found.push(`${write} is not there whole and once: ${text(rows)}`)
    }
    const firsts = calls.filter((call) => call.write === write && call.acknowledged?.repeated === false)
    if (firsts.length > 1) found.push(`${write} was acknowledged as new ${firsts.length} times`)
  }
  for (const { acknowledged, write } of calls) {
    if (acknowledged === undefined) continue
    if (timeOf(write) !== acknowledged.time) {
      found.push(`${write} was acknowledged at time ${acknowledged.time}, and is at ${timeOf(write)}`)
    }
    for (const later of final) {
      const isLater = calls.every((call) => call.write !== later.write || call.began > acknowledged.at)
      if (isLater && later.time <= acknowledged.time) found.push(`${later.write} came after ${write}, at no later time`)
    }
    for (const { began, rows } of readings) {
      if (began > acknowledged.at && !rows.some((row) => row.write === write)) {
        found.push(`a reader missed ${write} after it was acknowledged`)
      }
    }
  }
  for (const { frontier, rows } of readings) {
    const latest = Math.max(frontier - 1, ...rows.map(({ time }) => time))
    const stayed = final.filter(({ time }) => time <= latest)
    if (text(rows) !== text(stayed)) {
      found.push(`a reader saw ${text(rows)} up to ${latest}, but ${text(stayed)} stayed`)
    }
  }
  return found
}
