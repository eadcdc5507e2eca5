import { expect, it } from "vitest"
import { Backlog, type Run } from "../../../src/internal/operators/keyed/backlog.ts"
import { random } from "../../support/random.ts"

it("gives every row once, in order of time, however times are spread", () => {
  for (let seed = 0; seed < 100; seed++) {
    const { below, pick } = random(seed)
    const backlog = new Backlog<Run>()
    let model: Array<{ run: Run; row: number; time: number }> = []
    for (let step = 0; step < 8; step++) {
      const spread = pick([
        (i: number) => i,
        () => below(50),
        () => below(20) === 0 ? 8e15 * pick([-1, 1]) : below(1000) / 7,
        () => below(3) * Number.MIN_VALUE
      ])
      const times = Float64Array.from({ length: 1 + below(120) }, (_, i) => spread(i))
      const run = { times, least: Math.min(...times) }
      backlog.push(run)
      model = [...model, ...Array.from(times, (time, row) => ({ run, row, time }))].sort((a, b) => a.time - b.time)
      for (let left = below(model.length + 1); left > 0; left--) {
        const [least, earliest, row] = [model[0].time, backlog.earliest, backlog.pop()]
        const at = model.findIndex((entry) => entry.run === backlog.run && entry.row === row)
        if (at < 0 || earliest !== least || model.splice(at, 1)[0].time !== least) expect.fail(`seed ${seed}`)
      }
      expect(backlog.map((run, row) => run.times[row]).sort((a, b) => a - b)).toEqual(model.map(({ time }) => time))
      expect(backlog.size).toBe(model.length)
    }
  }
})
