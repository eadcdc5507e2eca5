/** Routes between airports, and the operator that both graph examples are built on. */
import { Schema } from "effect"
import { Exchange, Operator, Stream } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"

export const Route = Schema.Struct({ origin: Schema.String, destination: Schema.String })
export type Route = typeof Route.Type

export const readRoutes = (file: string) => Stream.fromSource(Files.csv(file, Route))

/**
 * Shows `visit` each record of `current` with the destinations of its airport, a round at a time. Both inputs are routed
 * by airport, so each worker knows all about its own. `makeVisit` is called once on each worker.
 */
export const alongRoutes = <A extends { readonly airport: string }, B, E, R, E2, T>(
  current: Stream.Stream<A, E, R, T>,
  routes: Stream.Stream<Route, E2, R, T>,
  schema: Schema.Schema<B>,
  makeVisit: () => (record: A, destinations: ReadonlyArray<string>) => Iterable<B>
): Stream.Stream<B, E | E2, R, T> =>
  Operator.binary(current, routes, {
    name: "along routes",
    contracts: { left: Exchange.byKey("airport"), right: Exchange.byKey("origin") },
    output: { schema }
  }, ({ context, left, output, right }) => {
    const visit = makeVisit()
    const destinations = new Map<string, Set<string>>()
    const rounds = Operator.notificator(context, [left, right], output, (): Array<A> => [])
    return () => {
      right.forEach(({ records }) => {
        for (const { destination, origin } of records) {
          destinations.set(origin, (destinations.get(origin) ?? new Set<string>()).add(destination))
        }
      })
      left.forEach((message) => rounds.at(message).push(...message.records))
      rounds.forEach((capability, records) => {
        const session = output.session(capability)
        for (const record of records) session.giveAll(visit(record, [...destinations.get(record.airport) ?? []]))
      })
    }
  })
