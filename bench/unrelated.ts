/** Real programs run many closures through the same operators, and a process that has seen only one flatters them. */
import { Schema } from "effect"
import { Job, Loop, Operator, Stream } from "effect-dataflow"

const Point = Schema.Struct({ x: Schema.Number, label: Schema.String })
type Point = typeof Point.Type

const closures: ReadonlyArray<(point: Point) => Point> = [
  ({ label, x }) => ({ x: x + 1, label }),
  ({ label, x }) => ({ x: x * 0.5, label }),
  ({ label, x }) => ({ x, label: label.toUpperCase() }),
  ({ label, x }) => ({ x: label.length + x, label }),
  ({ x }) => ({ x: Math.abs(x), label: `n${x % 5}` }),
  ({ label, x }) => ({ x: Math.sqrt(x), label: label.slice(1) })
]

/** Six maps, each with an exchange and an operator of its own, in a loop. */
export const unrelated = Job.make("unrelated", {
  dataflow: () => {
    const points = Array.from({ length: 5000 }, (_, x) => ({ x, label: `p${x % 9}` }))
    return Loop.iterate(Stream.fromIterable(points, { schema: Point }), (current) => {
      const next = closures.reduce((stream, f) =>
        stream.pipe(
          Stream.map(f, { schema: Point }),
          Stream.exchange("label"),
          Operator.unary(
            { name: "copy", output: { schema: Point } },
            ({ input, output }) => () => input.forEach((message) => output.session(message).giveAll(message.records))
          )
        ), current)
      return { next, result: next }
    }, { rounds: 2 })
  }
})
