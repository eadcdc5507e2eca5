/** The structure of a Schema's decoded side, reduced to what columns, hashes and codecs tell apart. */
export type Shape =
  | { readonly _tag: "Number"; readonly integer: boolean }
  | { readonly _tag: "Boolean" | "BigInt" | "String" | "Date" }
  /** A single literal, `null` or `undefined`. */
  | { readonly _tag: "Constant"; readonly value: string | number | boolean | bigint | null | undefined }
  | { readonly _tag: "Struct"; readonly fields: ReadonlyArray<Field> }
  | { readonly _tag: "Tuple"; readonly elements: ReadonlyArray<Shape> }
  | { readonly _tag: "List"; readonly item: Shape }
  /**
   * Flat, and only when the members can be told apart cheaply: by `typeof`, by constant, by being an array or a Date,
   * and among several structs by `discriminant`, a required field that is a different constant in each.
   */
  | { readonly _tag: "Union"; readonly members: ReadonlyArray<Shape>; readonly discriminant: string | undefined }
  | Opaque

/** A struct's field. An optional one may be absent, which differs from being `undefined`. */
export interface Field {
  readonly name: string
  readonly shape: Shape
  readonly optional: boolean
}

/** Anything else. It is compared, hashed and encoded as the plain data that stands for it. */
export interface Opaque {
  readonly _tag: "Opaque"
  /** The same for the same Schema on every worker, for fingerprints. */
  readonly description: string
  /** Why the Schema cannot be serialized, if it cannot. */
  readonly refusal?: string | undefined
  /** Equal values give data that is equal by `compareData`, and plain data stands for itself. Throws `ValueError`. */
  toData(value: unknown): unknown
  fromData(data: unknown): unknown
}
