/**
 * A Schema, read once into a closed tree. Equality, order, hash, columns, wire bytes and the mappings of file formats
 * are folds over it, so the compiler lists the folds that lack a new kind.
 */
import type * as AST from "effect/SchemaAST"
import type { Fields } from "./plain.ts"

export type Shape =
  | Primitive
  | Quantity
  | Constant
  | Optional
  | Struct
  | Class
  | Tuple
  | Union
  | List
  | Collection
  | Suspend
  | Data
  | Opaque

/** Where a shape was read from. */
export interface Origin {
  /** The node as it was written, with its transformations: what decodes, encodes and validates this part alone. */
  readonly ast: AST.AST
  /** The node of the side that was read, for its checks and annotations. On the decoded side it is `ast`. */
  readonly node: AST.AST
}

export type Primitive =
  & Origin
  & (
    | { readonly _tag: "Number"; readonly integer: boolean }
    | { readonly _tag: "Boolean" | "BigInt" | "String" | "Bytes" }
  )

/** Instants, spans and decimals. `quantities.ts` takes them apart and builds them. */
export interface Quantity extends Origin {
  readonly _tag: "Date" | "DateTimeUtc" | "DateTimeZoned" | "Duration" | "Decimal"
}

/** A single literal, `null` or `undefined`. */
export interface Constant extends Origin {
  readonly _tag: "Constant"
  readonly value: string | number | boolean | bigint | null | undefined
}

/** Effect's `Option`. An optional key is a `Field`, and `NullOr` a `Union`, which `presenceOf` treats as an option. */
export interface Optional extends Origin {
  readonly _tag: "Option"
  readonly value: Shape
}

/** An optional field may be absent, which differs from being `undefined`. */
export interface Field {
  readonly name: string
  readonly shape: Shape
  readonly optional: boolean
}

export interface Struct extends Origin {
  readonly _tag: "Struct"
  readonly fields: ReadonlyArray<Field>
}

/** `Schema.Class` and its relatives. Its fields are read as a struct's are. */
export interface Class extends Origin {
  readonly _tag: "Class"
  readonly name: string
  readonly fields: ReadonlyArray<Field>
  /** Calls the constructor, without the Schema's checks. */
  readonly make: (fields: Fields) => unknown
  /** True of instances of subclasses too. */
  readonly is: (value: unknown) => boolean
  /** Whether an instance is of the class that `make` gives, and not of a subclass. */
  readonly isExact: (instance: unknown) => boolean
}

export interface Tuple extends Origin {
  readonly _tag: "Tuple"
  readonly elements: ReadonlyArray<Shape>
}

/** Flat, with two members or more. `memberOf` says which one a value belongs to. */
export interface Union extends Origin {
  readonly _tag: "Union"
  readonly members: ReadonlyArray<Shape>
  /** Among several structs and classes, a required field that is a different constant in each. */
  readonly discriminant: string | undefined
  /** Whether telling the members apart may take more than a value's type, class or discriminant. */
  readonly overlapping: boolean
}

/** An array of any length. */
export interface List extends Origin {
  readonly _tag: "List"
  /** With `positions`, the union of them all, so that a fold may ignore them. */
  readonly item: Shape
  /** For a tuple with optional elements or a rest. */
  readonly positions?: Positions
}

/** What an array of at least `least` items starts with, goes on with and ends with. */
export interface Positions<A = Shape> {
  readonly head: ReadonlyArray<A>
  readonly rest: A | undefined
  readonly tail: ReadonlyArray<A>
  readonly least: number
}

/** Any other collection, which stands for the array of its items. Only in a `Chunk` does their order matter. */
export interface Collection extends Origin {
  readonly _tag: "Collection"
  readonly type: "Record" | "Map" | "HashMap" | "Set" | "HashSet" | "Chunk"
  /** Of a record or a map, the `Tuple` of a key and its value. */
  readonly item: Shape
  /** For a record that also names some fields. Its `item` covers them, so that a fold may ignore this. */
  readonly named?: { readonly fields: ReadonlyArray<Field>; readonly rest: Shape }
  readonly is: (value: unknown) => boolean
  readonly toItems: (value: unknown) => ReadonlyArray<unknown>
  /** It may keep the array. */
  readonly fromItems: (items: Array<unknown>) => unknown
}

/** Where a Schema may refer to itself. A fold must not call `target` until it has a value: see `deferred`. */
export interface Suspend extends Origin {
  readonly _tag: "Suspend"
  readonly target: () => Shape
}

/** Plain data about which nothing more is known: `Schema.Unknown`, or no Schema. */
export interface Data extends Origin {
  readonly _tag: "Data"
}

/** Any other declaration, or a symbol. It is stored as the value of another shape that its codec turns it into. */
export interface Opaque extends Origin {
  readonly _tag: "Opaque"
  readonly description: string
  /** Why it cannot be serialized, if it cannot. */
  readonly refusal?: string | undefined
  readonly is: (value: unknown) => boolean
  /** The shape of what `toData` gives. Both conversions throw `ValueError`. */
  readonly data: Shape
  readonly toData: (value: unknown) => unknown
  readonly fromData: (data: unknown) => unknown
}
