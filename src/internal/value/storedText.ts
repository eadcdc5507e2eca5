/**
 * Makes a Schema from the text that was stored with some values, so that they can be read without the program that
 * wrote them. Classes and declared types get stand-ins that hold the same data.
 *
 * It reads what `storedTextOf` gives, and version 1's descriptions, whose `Opaque<…>` holds a grammar of its own.
 */
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import * as SchemaTransformation from "effect/SchemaTransformation"
import { schemaOf } from "./ast.ts"
import { maxDepth, refuse } from "./plain.ts"

/** What the text leaves open, and the present Schema may settle. */
export interface Gaps {
  /** The declared types that version 1 gave only by name. One that is `undefined` gets a stand-in. */
  readonly declarations: ReadonlyMap<string, AST.Declaration | undefined>
  /** Filled with the recursive references that do not say what they refer to, by their thunks. */
  readonly references: Map<object, { target: AST.AST }>
}

/** Marks a number that may have been an `Int`: version 1 did not say so inside a class or the like. */
export const maybeInteger = "effect-dataflow/MaybeInteger"

type Make = (...parameters: Array<Schema.Top>) => Schema.Top

const shared: Record<string, Schema.Top | Make> = {
  string: Schema.String,
  boolean: Schema.Boolean,
  bigint: Schema.BigInt,
  unknown: Schema.Unknown,
  null: Schema.Null,
  undefined: Schema.Undefined,
  true: Schema.Literal(true),
  false: Schema.Literal(false),
  Uint8Array: Schema.Uint8Array,
  Date: Schema.Date,
  DateTimeUtc: Schema.DateTimeUtc,
  DateTimeZoned: Schema.DateTimeZoned,
  Duration: Schema.Duration,
  BigDecimal: Schema.BigDecimal,
  Option: (value) => Schema.Option(value),
  Chunk: (item) => Schema.Chunk(item),
  HashSet: (item) => Schema.HashSet(item),
  HashMap: (key, value) => Schema.HashMap(key, value)
}

const structured = new Map(Object.entries<Schema.Top | Make>({
  ...shared,
  number: Schema.Number,
  integer: Schema.Int,
  Array: (item) => Schema.Array(item),
  Record: (_, value) => Schema.Record(Schema.String, value),
  Set: (item) => Schema.ReadonlySet(item),
  Map: (key, value) => Schema.ReadonlyMap(key, value)
}))

const selfDescribed = new Map(Object.entries<Schema.Top | Make>({
  ...shared,
  number: Schema.Number.annotate({ [maybeInteger]: true }),
  data: Schema.Unknown,
  any: Schema.Unknown,
  objectkeyword: Schema.Unknown,
  void: Schema.Undefined,
  never: Schema.Never,
  templateliteral: Schema.String,
  symbol: Schema.Symbol,
  ReadonlySet: (item) => Schema.ReadonlySet(item),
  ReadonlyMap: (key, value) => Schema.ReadonlyMap(key, value)
}))

/** A declared type that holds what its codec gave. */
const standIn = (name: string, data: Schema.Top): Schema.Top => {
  class Box {
    data: unknown
  }
  const transformation = SchemaTransformation.transform<Box, unknown>({
    decode: (data) => Object.assign(new Box(), { data }),
    encode: (box) => box.data
  })
  return Schema.instanceOf(Box, { identifier: name, toCodec: () => new AST.Link(data.ast, transformation) })
}

const classNamed = (name: string, fields: Schema.Top): Schema.Top =>
  Schema.Class<object>(name)(fields as Schema.Struct<{}>) as Schema.Top

/** Throws `ValueError` for text that describes nothing. */
export const parseStored = (text: string, version: 1 | 2, gaps: Gaps): Schema.Top =>
  new Parser(text, version, gaps).all()

class Parser {
  private at: number = 0
  private depth: number = 0
  /** Whether it is inside one of version 1's `Opaque<…>`. */
  private inOpaque: boolean = false
  /** Whether the type just read had a `?` after it. */
  private optional: boolean = false
  private readonly definitions: Array<Schema.Top> = []
  private readonly text: string
  private readonly version: 1 | 2
  private readonly gaps: Gaps

  constructor(text: string, version: 1 | 2, gaps: Gaps) {
    this.text = text
    this.version = version
    this.gaps = gaps
  }

  all(): Schema.Top {
    const root = this.union()
    while (this.take(/ where #\d+ = /y) !== undefined) this.definitions.push(this.union())
    this.need(/$/y)
    return root
  }

  private take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at
    const match = pattern.exec(this.text)?.[0]
    this.at += match?.length ?? 0
    return match
  }

  private need(pattern: RegExp): string {
    const match = this.take(pattern)
    if (match === undefined) throw refuse(`its description cannot be read past character ${this.at}`)
    return match
  }

  private quoted(): string | undefined {
    const text = this.take(/"(?:[ !#-[\]-\uffff]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*"/y)
    return text === undefined ? undefined : JSON.parse(text) as string
  }

  private each(end: RegExp, read: () => void): void {
    if (this.take(end) !== undefined) return
    do read()
    while (this.take(/, /y) !== undefined)
    this.need(end)
  }

  private union(): Schema.Top {
    const members: Array<Schema.Top> = []
    do {
      members.push(this.member())
      this.optional = this.take(/\?/y) !== undefined
    } while (this.take(/ \| /y) !== undefined)
    return members.length === 1 ? members[0] : Schema.Union(members)
  }

  private member(): Schema.Top {
    if (++this.depth > 2 * maxDepth) throw refuse(`its description nests more than ${2 * maxDepth} levels deep`)
    const member = this.type()
    this.depth--
    return member
  }

  private type(): Schema.Top {
    const declared = [...this.inOpaque ? this.gaps.declarations.keys() : []].find((name) =>
      this.text.startsWith(name, this.at) && /^(?:[<>,)\]?]| [|}])/.test(this.text.slice(this.at + name.length))
    )
    if (declared !== undefined) {
      this.at += declared.length
      return this.named(declared)
    }
    if (this.take(/\(\)/y) !== undefined) return Schema.Never
    if (this.take(/\(/y) !== undefined) return this.closing(/\)/y, Schema.Union([...this.alternatives()]))
    if (this.take(/\{ /y) !== undefined) return this.struct()
    if (this.take(/\[/y) !== undefined) return this.tuple()
    const literal = this.quoted() ?? this.number()
    if (literal !== undefined) return Schema.Literal(literal)
    if (!this.inOpaque && this.take(/Opaque</y) !== undefined) return this.closing(/>/y, this.opaque())
    if (this.version === 1) return this.named(this.need(/(?:[^<>,|(){}[\]? ]| (?![|}]))+/y))
    if (this.take(/class (?=")/y) !== undefined) {
      const name = this.quoted() ?? ""
      this.need(/ \{ /y)
      return classNamed(name, this.struct())
    }
    const reference = this.take(/#\d+/y)
    if (reference === undefined) return this.named(this.need(/\w+/y))
    return Schema.suspend(() => this.definitions[Number(reference.slice(1))] ?? Schema.Never)
  }

  /** Members are kept as written, since a `Choice` goes by their positions. */
  private *alternatives(): Generator<Schema.Top> {
    do {
      yield this.member()
      this.take(/\?/y)
    } while (this.take(/ \| /y) !== undefined)
  }

  private closing(end: RegExp, schema: Schema.Top): Schema.Top {
    this.need(end)
    return schema
  }

  private number(): number | bigint | undefined {
    const text = this.take(/-?\d+(?:n|(?:\.\d+)?(?:e[+-]\d+)?)(?![\w])/y)
    return text === undefined ? undefined : text.endsWith("n") ? BigInt(text.slice(0, -1)) : Number(text)
  }

  private opaque(): Schema.Top {
    if (this.version === 2) {
      const name = this.quoted() ?? ""
      this.need(/ as /y)
      return standIn(name, this.union())
    }
    this.inOpaque = true
    const inside = this.union()
    this.inOpaque = false
    // Version 1 took a suspended Schema for opaque, whatever it held.
    return Schema.suspend(() => inside)
  }

  private struct(): Schema.Top {
    const fields: Array<[string, Schema.Top]> = []
    const rests: Array<Schema.Top> = []
    this.each(/ \}/y, () => {
      if (this.take(/\[/y) !== undefined) {
        this.closing(/\]: /y, this.union())
        return void rests.push(this.union())
      }
      const [name, marked, type] = [this.quoted() ?? this.need(/\w+/y), this.need(/\??: /y) === "?: ", this.union()]
      fields.push([name, marked || this.optional ? Schema.optionalKey(type) : type])
    })
    const struct = Schema.Struct(Object.fromEntries(fields))
    if (rests.length > 1) throw refuse("it has a record with several index signatures")
    return rests.length === 0 ? struct : Schema.StructWithRest(struct, [Schema.Record(Schema.String, rests[0])])
  }

  private tuple(): Schema.Top {
    const [elements, rest]: Array<Array<AST.AST>> = [[], []]
    this.each(/\]/y, () => {
      const [spread, type] = [this.take(/\.\.\./y) !== undefined, this.union()]
      if (spread || rest.length > 0) rest.push(type.ast)
      else elements.push((this.optional ? Schema.optionalKey(type) : type).ast)
    })
    return schemaOf(new AST.Arrays(false, elements, rest))
  }

  private named(name: string): Schema.Top {
    const parameters: Array<Schema.Top> = []
    if (this.take(/</y) !== undefined) this.each(/>/y, () => parameters.push(this.union()))
    const known = (this.inOpaque ? selfDescribed : structured).get(name)
    if (Schema.isSchema(known) && parameters.length === 0) return known
    if (!Schema.isSchema(known) && known?.length === parameters.length) return known(...parameters)
    if (!this.inOpaque) throw refuse(`its description names the unknown type ${name}`)
    if (name === "recursive") return this.reference()
    const present = this.gaps.declarations.get(name)
    const types = parameters.map(({ ast }) => ast)
    if (present?.typeParameters.length === types.length) {
      return schemaOf(new AST.Declaration(types, present.run, present.annotations))
    }
    const isClass = types.length === 1 && types[0]._tag === "Objects" && types[0].indexSignatures.length === 0
    return isClass ? classNamed(name, parameters[0]) : standIn(name, Schema.Unknown)
  }

  private reference(): Schema.Top {
    const reference = { target: Schema.Unknown.ast as AST.AST }
    // A Schema's own thunk would remember its first answer, which may be given before the target is known.
    const ast = Object.assign(new AST.Suspend(() => reference.target), { thunk: () => reference.target })
    this.gaps.references.set(ast.thunk, reference)
    return schemaOf(ast)
  }
}
