/** Containers that do to every batch the worst that the engine may: send it through bytes, and share its records. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Wire from "../../Wire.ts"
import { type Container, Provider } from "../container/index.ts"
import { isObject, shapeOf, somePart } from "../value/index.ts"

const refuseChange = (): never => {
  throw new TypeError("a record was changed, but records are read only: other operators may be given the same one")
}

/** What changes a built-in object that freezing does not protect. */
const mutators: ReadonlyArray<readonly [type: abstract new() => object, names: ReadonlyArray<string>]> = [
  [Date, Object.getOwnPropertyNames(Date.prototype).filter((name) => name.startsWith("set"))],
  [Map, ["set", "delete", "clear"]],
  [Set, ["add", "delete", "clear"]]
]

/** Leaves alone bytes, which cannot be frozen, and declared types, which may cache in themselves. */
const freeze = (value: unknown): void => {
  if (!isObject(value) || Object.isFrozen(value)) return
  const names = mutators.find(([type]) => value instanceof type)?.[1]
  const prototype: unknown = Object.getPrototypeOf(value)
  const isData = Array.isArray(value) || prototype === Object.prototype ||
    (Option.isOption(value) && Option.isSome(value))
  if (names === undefined && !isData && !Schema.isSchema(value.constructor)) return
  for (const name of names ?? []) Object.defineProperty(value, name, { value: refuseChange })
  Object.freeze(value)
  for (const part of value instanceof Map || value instanceof Set ? value : Object.values(value)) freeze(part)
}

const strict = <A, C>(inner: Container<A, C>, crosses: boolean): Container<A, C> => {
  const sent = (batch: C | undefined): C | undefined => {
    if (batch === undefined || !crosses) return batch
    const writer = new Wire.Writer()
    try {
      inner.encode(batch, writer)
    } finally {
      inner.release(batch)
    }
    return inner.decode(new Wire.Reader(writer.written()))
  }
  return {
    name: inner.name,
    count: (batch) => inner.count(batch),
    read: (batch) => {
      const records = inner.read(batch)
      records.forEach(freeze)
      return records
    },
    builder: () => {
      const builder = inner.builder()
      return {
        preservesLength: true,
        push: (record) => builder.push(record),
        take: () => sent(builder.take()),
        finish: () => sent(builder.finish()),
        release: () => builder.release()
      }
    },
    partition: (batch, targets, parts) => inner.partition(batch, targets, parts),
    encode: (batch, writer) => inner.encode(batch, writer),
    decode: (reader) => inner.decode(reader),
    retain: (batch) => inner.retain(batch),
    release: (batch) => inner.release(batch),
    ...inner.view && { view: (batch: C) => inner.view!(batch) }
  }
}

/** A Schema that cannot be serialized is refused wherever it is exchanged, so its batches never cross. */
const mayCross = (schema: Schema.Top): boolean =>
  !somePart(shapeOf(schema), (part) => part._tag === "Opaque" && part.refusal !== undefined)

/** Runs a program with the strict form of the containers that are in use. */
export const strictly = <A, E, R>(program: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.updateService(program, Provider, ({ make, name }): Provider => ({
    name,
    make: (schema, options) => strict(make(schema, options), mayCross(schema))
  }))
