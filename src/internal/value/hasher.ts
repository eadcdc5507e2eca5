/** The hash as a fold over a shape. For plain data it agrees with `hashData`, leaving out fields that the shape lacks. */
import { cached } from "./ast.ts"
import { canGenerate, generate, quote } from "./codegen.ts"
import { deferred, fitsOf, memberOf, unfit } from "./fit.ts"
import { isDecimal, isDuration, isOption, isUtc, isZoned } from "./guards.ts"
import {
  finishStruct,
  hashData,
  hashDate,
  type Hasher,
  hashField,
  hashItems,
  hashNumber,
  hashString,
  mix,
  salted
} from "./hash.ts"
import { ownRulesOf } from "./opaque.ts"
import { sortedItemsOf } from "./order.ts"
import { type Fields, Kind, within } from "./plain.ts"
import { hashDateTime, hashDecimal, hashDuration, taggedHasher } from "./quantityHash.ts"
import type { Class, Collection, Opaque, Shape, Struct } from "./shapeTypes.ts"

/** The hash of `Option.some`, from that of its value. */
const hashSome: (valueHash: number) => number = taggedHasher("Some")
const hashNone: number = hashData({ _tag: "None" })

/** Throws `ValueError`, with the path, for a value that does not fit. */
export const hasherOf: (shape: Shape) => Hasher = cached((shape: Shape): Hasher => {
  const fail = (value: unknown): never => {
    throw unfit(shape, value)
  }
  const fits = fitsOf(shape)
  const checked = <A>(hash: (value: A) => number): Hasher => (value) => fits(value) ? hash(value as A) : fail(value)
  switch (shape._tag) {
    case "Number":
      return shape.integer
        ? (value) => Number.isSafeInteger(value) ? hashNumber(value as number) : fail(value)
        : (value) => typeof value === "number" ? hashNumber(value) : fail(value)
    case "String":
      return (value) => typeof value === "string" ? hashString(value) : fail(value)
    case "Boolean":
    case "BigInt":
    case "Bytes":
    case "Constant":
      return checked(hashData)
    case "Data":
      return hashData
    case "Date":
      return (value) => value instanceof Date ? hashDate(value.getTime()) : fail(value)
    case "DateTimeUtc":
      return (value) => isUtc(value) ? hashDateTime(value.epochMilliseconds) : fail(value)
    case "DateTimeZoned":
      return (value) => isZoned(value) ? hashDateTime(value.epochMilliseconds) : fail(value)
    case "Duration":
      return (value) => isDuration(value) ? hashDuration(value) : fail(value)
    case "Decimal":
      return (value) => isDecimal(value) ? hashDecimal(value) : fail(value)
    case "Option": {
      const hash = hasherOf(shape.value)
      return (value) => !isOption(value) ? fail(value) : value._tag === "None" ? hashNone : hashSome(hash(value.value))
    }
    case "Struct":
    case "Class":
      return product(shape, fits, fail)
    case "Tuple": {
      const elements = shape.elements.map(hasherOf)
      const element = (item: unknown, _: number, index: number): number => elements[index](item)
      return (value) => fits(value) ? hashItems(value as Array<unknown>, element, 0) : fail(value)
    }
    case "List": {
      const item = hasherOf(shape.item)
      return (value) => fits(value) ? hashItems(value as Array<unknown>, item, 0) : fail(value)
    }
    case "Collection":
      return checked(collection(shape))
    case "Union": {
      const [members, select] = [shape.members.map(hasherOf), memberOf(shape)]
      return (value) => members[select(value)](value)
    }
    case "Suspend":
      return deferred(shape, hasherOf)
    case "Opaque":
      return opaque(shape)
  }
})

const opaque = (shape: Opaque): Hasher => {
  const [own, hash] = [ownRulesOf(shape).hash, hasherOf(shape.data)]
  return (value) => {
    const bits = shape.refusal === undefined && !shape.is(value) ? undefined : own(value)
    return bits === undefined ? hash(shape.toData(value)) : mix(bits | 0)
  }
}

const collection = (shape: Collection): Hasher => {
  const { item, toItems, type } = shape
  if (type === "Record" && item._tag === "Tuple") {
    const hash = hasherOf(item.elements[1])
    return (value) => {
      let sum = 0
      for (const [name, field] of toItems(value) as Array<[string, unknown]>) {
        sum = sum + hashField(hashString(name), hashAt(hash, field, name)) | 0
      }
      return finishStruct(sum)
    }
  }
  const hash = hasherOf(item)
  if (type === "Map" || type === "Set") {
    return (value) =>
      salted(Kind[type], toItems(value).reduce<number>((sum, it, at) => sum + hashAt(hash, it, at) | 0, 0))
  }
  const sorted = sortedItemsOf(shape)
  return (value) => {
    // An order trusts its values, so they are hashed once before they are sorted.
    const unsorted = hashItems(toItems(value), hash, 0)
    return type === "Chunk" ? unsorted : hashItems(sorted(value), hash, 0)
  }
}

const hashAt = (hash: Hasher, value: unknown, step: string | number): number => {
  try {
    return hash(value)
  } catch (error) {
    throw within(error, step)
  }
}

const product = (shape: Struct | Class, fits: (value: unknown) => boolean, fail: Hasher): Hasher => {
  const fields = shape.fields.map((field) => ({
    ...field,
    nameHash: hashString(field.name),
    hash: hasherOf(field.shape)
  }))
  if (!canGenerate) {
    return (value) => {
      if (!fits(value)) return fail(value)
      let sum = 0
      for (const { hash, name, nameHash, optional } of fields) {
        if (optional && !Object.hasOwn(value as Fields, name)) continue
        sum = sum + hashField(nameHash, hashAt(hash, (value as Fields)[name], name)) | 0
      }
      return finishStruct(sum)
    }
  }
  const steps = fields.map((
    { name, nameHash, optional },
    i
  ) => `step = ${quote(name)}; ${optional ? "if (Object.hasOwn(value, step))" : ""}
     sum = sum + hashField(${nameHash}, hash${i}(value[${quote(name)}])) | 0`)
  return generate(
    ["fits", "fail", "within", "hashField", "finishStruct", ...fields.map((_, i) => `hash${i}`)],
    `return (value) => {
       if (!fits(value)) return fail(value)
       let sum = 0, step
       try { ${steps.join("\n")} } catch (error) { throw within(error, step) }
       return finishStruct(sum)
     }`,
    [fits, fail, within, hashField, finishStruct, ...fields.map(({ hash }) => hash)]
  )
}
