/** The tracker against frontiers that timely's own computed, in the folder that PROGRESS_ORACLE names. */
import { findStuckCycle } from "effect-dataflow/internal/engine/progress/cycles"
import { Tracker } from "effect-dataflow/internal/engine/progress/tracker"
import { readFileSync } from "node:fs"
import { resolve } from "node:path"
import { expect, it } from "vitest"
import { flatten, load } from "../engine/progress/graph.ts"

const cases = (file: string) => {
  const folder = process.env.PROGRESS_ORACLE
  if (folder === undefined) throw new Error("set PROGRESS_ORACLE to a folder with reachability.jsonl and cycles.jsonl")
  const lines = readFileSync(resolve(folder, file), "utf8").split("\n").filter((line) => line.trim() !== "")
  expect(lines.length).toBeGreaterThan(0)
  return lines.map((line) => JSON.parse(line))
}

it("has every frontier", () => {
  let steps = 0
  for (const example of cases("reachability.jsonl")) {
    const { locate, nest, ports, topology } = load(example)
    expect(findStuckCycle(topology), `case ${example.id}`).toBeUndefined()
    const tracker = new Tracker(topology)
    for (const [step, { frontiers, updates }] of example.steps.entries()) {
      for (const [node, port, side, time, delta] of updates) tracker.update(locate(node, port, side), nest(time), delta)
      tracker.propagate(() => {})
      const actual = ports.flatMap((port, location) => {
        const { elements } = tracker.frontier(location)
        return elements.length === 0 ? [] : [[...port, elements.map(flatten)]]
      })
      expect(actual, `case ${example.id}, step ${step}`).toEqual(frontiers)
      steps++
    }
  }
  console.log(`${steps} steps match`)
})

it("has every verdict on cycles", () => {
  const examples = cases("cycles.jsonl")
  for (const example of examples) {
    expect(findStuckCycle(load(example).topology) === undefined, `${example.id}: ${example.name}`).toBe(example.acyclic)
  }
  console.log(`${examples.length} verdicts match`)
})
