/** The bytes of instants, spans and decimals, which keep a zone, a unit and a scale. It is a stored format. */
import * as BigDecimal from "effect/BigDecimal"
import type * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import type * as Wire from "../../Wire.ts"
import type { Codec } from "./codec.ts"
import { readBigInt, readFlag, writeBigInt } from "./data.ts"
import { isInstant, makeUtc, makeZoned, wholeMillisOf, zoneName, zoneNamed } from "./quantities.ts"
import type { Quantity } from "./shapeTypes.ts"

const readInstant = (reader: Wire.Reader): number => {
  const millis = reader.f64()
  if (!isInstant(millis)) throw reader.error(`${millis} is not a time`)
  return millis
}

const readInteger = (reader: Wire.Reader): number => {
  const integer = reader.f64()
  if (!Number.isSafeInteger(integer)) throw reader.error(`${integer} is not an integer`)
  return integer
}

const date: Codec<Date> = {
  write: (writer, value) => writer.f64(value.getTime()),
  read: (reader) => new Date(reader.f64())
}

const utc: Codec<DateTime.Utc> = {
  write: (writer, value) => writer.f64(value.epochMilliseconds),
  read: (reader) => makeUtc(readInstant(reader))
}

const zoned: Codec<DateTime.Zoned> = {
  write: (writer, value) => {
    writer.f64(value.epochMilliseconds)
    writer.string(zoneName(value.zone))
  },
  read: (reader) => {
    const [millis, zone] = [readInstant(reader), reader.string()]
    try {
      return makeZoned(millis, zoneNamed(zone))
    } catch {
      throw reader.error(`there is no time zone ${JSON.stringify(zone)}`)
    }
  }
}

/** A flag, and then nanoseconds or milliseconds. */
const duration: Codec<Duration.Duration> = {
  write: (writer, span) => {
    writer.u8(span.value._tag === "Nanos" ? 1 : 0)
    if (span.value._tag === "Nanos") writeBigInt(writer, span.value.nanos)
    else writer.f64(wholeMillisOf(span)!)
  },
  read: (reader) => {
    if (readFlag(reader)) return Duration.nanos(readBigInt(reader))
    const millis = reader.f64()
    if (Math.trunc(millis) !== millis) throw reader.error(`${millis} is not a whole number of milliseconds`)
    return Duration.millis(millis)
  }
}

/** A flag, and then a bigint and any scale, or a safe integer and a scale of one byte. */
const decimal: Codec<BigDecimal.BigDecimal> = {
  write: (writer, { scale, value }) => {
    const near = Number(value)
    const small = Number.isSafeInteger(near) && (scale & 255) === scale
    writer.u8(small ? 0 : 1)
    if (small) {
      writer.f64(near)
      writer.u8(scale)
    } else {
      writeBigInt(writer, value)
      writer.f64(scale)
    }
  },
  read: (reader) =>
    readFlag(reader)
      ? BigDecimal.make(readBigInt(reader), readInteger(reader))
      : BigDecimal.make(BigInt(readInteger(reader)), reader.u8())
}

export const quantityCodecs: Readonly<Record<Quantity["_tag"], Codec<unknown>>> = {
  Date: date,
  DateTimeUtc: utc,
  DateTimeZoned: zoned,
  Duration: duration,
  Decimal: decimal
}
