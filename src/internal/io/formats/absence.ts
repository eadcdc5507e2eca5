/** How files spell the lack of a value. */
import { isPlainObject, parseJson } from "./jsonValue.ts"

/** Stands for an optional key that is left out. */
export const ABSENT: unique symbol = Symbol("absent")

/** The words for no value, in a field that is not text. */
export const NULLS = /^(?:|null|none|nil|na|n\/a|#n\/a|\\n|-|–|—)$/i

/**
 * An `Option` as Effect spells it in JSON, or as text that holds such JSON, if `raw` is one. Files hold a bare value or
 * none instead, wherever that cannot be mistaken for something else.
 */
export const taggedOption = (
  raw: unknown,
  parse: (text: string) => unknown = parseJson
): { readonly _tag: "None" } | { readonly _tag: "Some"; readonly value: unknown } | undefined => {
  const value = typeof raw === "string" && /^\s*\{/.test(raw) && raw.includes(`"_tag"`) ? parse(raw) : raw
  if (!isPlainObject(value)) return undefined
  const others = Object.keys(value).filter((key) => key !== "_tag" && key !== "_id").join()
  if (value._tag === "None" && others === "") return { _tag: "None" }
  return value._tag === "Some" && others === "value" ? { _tag: "Some", value: value.value } : undefined
}
