/**
 * The compiler's half of checking a function's results against the Schema that is given for them.
 *
 * A Schema is covariant, so the Schema of a narrower type passes for that of the results. Narrower is often right: a
 * `string` may always be one of three literals, and a `number | null` never null. So the compiler refuses only what can
 * never fit, which is an object that lacks a required field. The rest is checked record by record, when it runs.
 */
import type * as Schema from "effect/Schema"

/** Makes an options object unacceptable if no result of type `B` can fit its Schema, whose type is `S`. */
export type Agreeing<B, S> =
  & { readonly schema?: Schema.Schema<S> | undefined }
  // Between functions, the comparison is decided even where `B` and `S` mention a type parameter.
  & NoInfer<(() => B) extends () => S ? unknown : Verdict<Lacking<B, S, []>>>

type Verdict<L> = "" extends L ? unknown
  : [L] extends [never] ? unknown
  : { readonly "the function's result lacks a field that the Schema requires": L }

/** For each member of `B` and of `S`, the fields that keep them apart, or `""` if there are none. */
type Lacking<B, S, Depth extends ReadonlyArray<0>> = Depth["length"] extends 4 ? ""
  : B extends ReadonlyArray<infer Item> ? S extends ReadonlyArray<infer Wanted> ? Inner<Item, Wanted, Depth> : ""
  // An interface or a class may stand for a subtype with more fields, and is not a `Record`.
  : B extends Record<string, unknown> ? string extends keyof B ? ""
    : [keyof B] extends [never] ? ""
    : S extends object ? OrNone<LackingFields<B, S, Depth>>
    : ""
  : ""

type LackingFields<B, S, Depth extends ReadonlyArray<0>> = {
  // Brands are keys that start with a tilde, and exist only in types.
  [K in keyof S & string]: K extends `~${string}` ? never
    : K extends keyof B ? Prefixed<K, Inner<B[K], S[K], Depth>>
    : Partial<Pick<S, K>> extends Pick<S, K> ? never
    : K
}[keyof S & string]

type Inner<B, S, Depth extends ReadonlyArray<0>> = Lacking<B, S, [...Depth, 0]>

type Prefixed<K extends string, L> = "" extends L ? never : `${K}.${L & string}`

type OrNone<L> = [L] extends [never] ? "" : L
