/** Event time for records that the program sends: an operator after the input judges them as those of one partition. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import * as Operator from "../../../Operator.ts"
import * as Timestamp from "../../../Timestamp.ts"
import * as Value from "../../../Value.ts"
import type { Format, Stream } from "../../engine/graph/index.ts"
import { timeOf } from "../../operators/record/index.ts"
import type { EventTiming } from "./delivery.ts"
import { asideFormats, type EventTimeOptions, type SourceStream, timingOf, withAside } from "./fromSource.ts"
import { reportsOf } from "./reports.ts"
import { type SortedOutputs, Sorter } from "./sorter.ts"
import { timesReader } from "./times.ts"

/**
 * The input's own time is a floor under the watermark. All goes by the order of its records and advances, and nothing by
 * a clock, so a log that is replayed has the same records late.
 */
export const withEventTime = <A>(
  sent: Stream<A>,
  name: string,
  { container, disorder, eventTime }: EventTimeOptions<A> & Pick<Format<A>, "container">
): SourceStream<A> =>
  withAside(Operator.checked(name, undefined, () => {
    const schema = sent.schema ?? Value.Data as Schema.Schema<A>
    const timing = timingOf(schema, { eventTime, disorder }) as EventTiming
    if (sent.timestamp !== Timestamp.number) throw new Error("event time is milliseconds, so leave out `timestamp`")
    const { records, ...aside } = Operator.make(
      {
        name: `${name} (event time)`,
        inputs: { sent },
        outputs: { records: { schema, container, eventTime: timing.field }, ...asideFormats(schema) },
        summaries: {}
      },
      ({ context, inputs, outputs }) =>
        Effect.map(reportsOf(context, outputs), (reports) => {
          // An input's type has no errors of its own, so a bad time fails the operator.
          const fail = (error: Error): never => {
            throw error
          }
          const sorter = new Sorter(schema, timing, context, outputs as unknown as SortedOutputs<A>, {
            ...reports,
            fail
          })
          const timesOf = timesReader(schema, timing, context)
          let offset = 0
          return () => {
            inputs.sent.forEach(({ records, time }) => {
              const chunk = { records: records.slice(), position: undefined }
              const times = timesOf(chunk)
              sorter.admit({ chunk, times, partition: name, offset, watermark: time })
              sorter.advanceTo(times.greatest - timing.disorder)
              offset += records.length
            })
            const floor = timeOf(inputs.sent)
            if (context.worker > 0 || floor === Infinity) sorter.close()
            else sorter.advanceTo(floor)
          }
        })
    )
    return Object.assign(records, aside) as unknown as SourceStream<A>
  }))
