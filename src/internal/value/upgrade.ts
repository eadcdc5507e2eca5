/**
 * Turns values of an earlier shape into values of the present one, where that is safe: no value changes its meaning, and
 * every old value has a new one. Checks other than `Int` are not compared.
 */
import * as Cause from "effect/Cause"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { ValueError } from "../../DataflowError.ts"
import { schemaOf } from "./ast.ts"
import { describeShape } from "./describe.ts"
import { fitsOf, memberOf, membersOf, positionOf } from "./fit.ts"
import { isPlainNode, somePart } from "./parts.ts"
import { type Fields, misfit, refuse, setField, within } from "./plain.ts"
import { type Rebuild, unchanged } from "./rebuild.ts"
import type { Class, Collection, Field, List, Positions, Shape, Struct, Suspend, Tuple, Union } from "./shapeTypes.ts"
import { type Gaps, maybeInteger } from "./storedText.ts"
import { isProduct } from "./union.ts"

const differs = (old: Shape, now: Shape): ValueError =>
  refuse(`it was ${describeShape(old)}, and is now ${describeShape(now)}`)

/** The most recursive references that are followed at once. Deeper ones are compared when a value gets there. */
const maxUnfolding = 16

export class Upgrade {
  /** Whether a field is dropped somewhere. */
  drops: boolean = false
  /** The pairs that have been compared or are being compared, latest last. Recursion ends at one of them. */
  private readonly pairs: Array<{ readonly old: Shape; readonly now: Shape; convert: Rebuild }> = []
  private unfolding: number = 0
  private readonly gaps: Gaps

  constructor(gaps: Gaps) {
    this.gaps = gaps
  }

  /** Throws `ValueError`, with the path, for a change that is not safe. */
  between(old: Shape, now: Shape): Rebuild {
    if (old._tag === "Suspend" || now._tag === "Suspend") return this.unfold(old, now)
    const known = this.pairs.find((pair) => pair.old === old && pair.now === now)
    if (known !== undefined) return (value) => known.convert(value)
    const pair = { old, now, convert: unchanged }
    const [count, drops] = [this.pairs.push(pair) - 1, this.drops]
    try {
      return pair.convert = this.compare(old, now)
    } catch (error) {
      // What was concluded since may rest on this pair.
      this.pairs.length = count
      this.drops = drops
      throw error
    }
  }

  private unfold(old: Shape, now: Shape): Rebuild {
    const reference = old.node._tag === "Suspend" ? this.gaps.references.get(old.node.thunk) : undefined
    if (reference !== undefined && now._tag !== "Suspend") {
      // It refers to whatever stood earlier where the present shape has the same type.
      const earlier = this.pairs.find((pair) => pair.now === now)
        ?? this.pairs.find((pair) => describeShape(pair.now) === describeShape(now))
      reference.target = (earlier?.old ?? now).ast
      return earlier === undefined ? unchanged : (value) => earlier.convert(value)
    }
    const next = (): Rebuild =>
      now._tag === "Suspend" ? this.between(old, now.target()) : this.between((old as Suspend).target(), now)
    let convert: Rebuild | undefined
    if (this.unfolding >= maxUnfolding) return (value) => (convert ??= next())(value)
    this.unfolding++
    try {
      return next()
    } finally {
      this.unfolding--
    }
  }

  private at(step: string | number, old: Shape, now: Shape): Rebuild {
    try {
      return this.between(old, now)
    } catch (error) {
      throw within(error, step)
    }
  }

  private compare(old: Shape, now: Shape): Rebuild {
    if (now._tag === "Data" && !somePart(old, (part) => part._tag !== "Suspend" && !isPlainNode(part))) return unchanged
    if (old._tag === "Union") return this.fromUnion(old, now)
    if (now._tag === "Union") return this.intoUnion(old, now.members, false) ?? raise(differs(old, now))
    if (old._tag === "Constant" && scalarTags.has(now._tag) && fitsOf(now)(old.value)) return unchanged
    if (isProduct(old) && isProduct(now)) return this.product(old, now)
    if (isArray(old) && isArray(now)) return this.array(old, now)
    if (old._tag === "Number" && now._tag === "Number") {
      if (old.integer || !now.integer) return unchanged
      if (old.node.annotations?.[maybeInteger] === true) return integer
    } else if (old._tag === "Option" && now._tag === "Option") {
      return Option.map(this.between(old.value, now.value)) as Rebuild
    } else if (old._tag === "Collection" && now._tag === "Collection") {
      if (old.type === now.type) return this.collection(old, now)
    } else if (old._tag === "Opaque" && now._tag === "Opaque") {
      if (old.description !== now.description) throw differs(old, now)
      const convert = this.between(old.data, now.data)
      return (value) => now.fromData(convert(old.toData(value)))
    } else if (old._tag === now._tag && old._tag !== "Constant") return unchanged
    throw differs(old, now)
  }

  private fromUnion(old: Union, now: Shape): Rebuild {
    const rivals = old.members.filter(isProduct).length > 1
    const converts = old.members.map((member) =>
      this.intoUnion(member, membersOf(now), rivals)
        ?? raise(refuse(`it could be ${describeShape(member)}, and is now ${describeShape(now)}`))
    )
    return (value) => converts[memberOf(old)(value)](value)
  }

  /** Tries the members that are most like `old` first. If one is clearly its successor, its difference is reported. */
  private intoUnion(old: Shape, members: ReadonlyArray<Shape>, rivals: boolean): Rebuild | undefined {
    const ranked = members.map((member) => ({ member, likeness: likenessOf(old, member, rivals) }))
      .filter(({ likeness }) => likeness >= 0).sort((a, b) => b.likeness - a.likeness)
    let telling: ValueError | undefined
    for (const { likeness, member } of ranked) {
      try {
        return this.between(old, member)
      } catch (error) {
        if (!(error instanceof ValueError) || likeness >= successor) throw error
        if (error.path !== "") telling ??= error
      }
    }
    return telling && raise(telling)
  }

  private product(old: Struct | Class, now: Struct | Class): Rebuild {
    const fields = this.fields(old.fields, now.fields)
    return now._tag === "Class" ? (value) => now.make(fields(value as Fields)) : fields as Rebuild
  }

  private fields(before: ReadonlyArray<Field>, after: ReadonlyArray<Field>): (value: Fields) => Fields {
    this.drops ||= before.some(({ name }) => !after.some((field) => field.name === name))
    const steps = after.map((field) => {
      const { name, optional, shape } = field
      const was = before.find((field) => field.name === name)
      // A field that was left out on purpose stays out.
      const fill = was === undefined || (was.optional && !optional) ? defaultOf(field) : undefined
      if (fill === undefined && !optional && was?.optional !== false) {
        const reason = was === undefined ? "the field is new" : "the field was optional"
        throw within(refuse(`${reason}; make it optional, or give it a default`), name)
      }
      return { name, was, fill, convert: was && this.at(name, was.shape, shape) }
    })
    return (value) => {
      const fields: Fields = {}
      for (const { convert, fill, name, was } of steps) {
        if (was !== undefined && (!was.optional || Object.hasOwn(value, name))) {
          setField(fields, name, convert!(value[name]))
        } else if (fill !== undefined) setField(fields, name, fill())
      }
      return fields
    }
  }

  /** Every length that was allowed must still be, and items that were counted from the end must still be. */
  private array(old: Tuple | List, now: Tuple | List): Rebuild {
    const [a, b] = [positionsOf(old), positionsOf(now)]
    const most = ({ head, rest }: Positions): number => rest === undefined ? head.length : Infinity
    const plain = now._tag === "List" && now.positions === undefined
    if (b.least > a.least || most(b) < most(a) || (!plain && a.tail.length !== b.tail.length)) throw differs(old, now)
    const length = Math.min(most(a), Math.max(a.head.length, b.head.length) + 1 + a.tail.length)
    const converts = Array.from({ length }, (_, i) => this.at(i, positionOf(a, i, length), positionOf(b, i, length)))
    const front = length - a.tail.length
    const steps = { head: converts.slice(0, front), rest: converts[front - 1], tail: converts.slice(front) }
    return (value) => (value as Array<unknown>).map((item, i, all) => positionOf(steps, i, all.length)(item))
  }

  private collection(old: Collection, now: Collection): Rebuild {
    if (old.named === undefined && now.named === undefined) {
      const convert = this.at(0, old.item, now.item)
      return (value) => now.fromItems(old.toItems(value).map((item) => convert(item)))
    }
    if (old.named === undefined || now.named === undefined) throw differs(old, now)
    const [fields, rest] = [
      this.fields(old.named.fields, now.named.fields),
      this.between(old.named.rest, now.named.rest)
    ]
    const names = new Set([...old.named.fields, ...now.named.fields].map(({ name }) => name))
    return (value) => {
      const others = Object.entries(value as Fields).filter(([name]) => !names.has(name))
      return now.fromItems([
        ...Object.entries(fields(value as Fields)),
        ...others.map(([name, it]) => [name, rest(it)])
      ])
    }
  }
}

const raise = (error: ValueError): never => {
  throw error
}

const integer: Rebuild = (value) => Number.isSafeInteger(value) ? value : raise(misfit("an integer", value))

const scalarTags: ReadonlySet<Shape["_tag"]> = new Set(["Constant", "Number", "String", "Boolean", "BigInt"])

const isArray = (shape: Shape): shape is Tuple | List => shape._tag === "Tuple" || shape._tag === "List"

const positionsOf = (shape: Tuple | List): Positions =>
  shape._tag === "Tuple"
    ? { head: shape.elements, rest: undefined, tail: [], least: shape.elements.length }
    : shape.positions ?? { head: [], rest: shape.item, tail: [], least: 0 }

/** The likeness of a class to the class of its name. */
const successor = 1 << 20

/** Below zero if `now` must not take the place of `old`, which has `rivals` if it was one of several structs. */
const likenessOf = (old: Shape, now: Shape, rivals: boolean): number => {
  if (old._tag === "Suspend" && now._tag === "Suspend") return 1
  if (!isProduct(old) || !isProduct(now)) return old._tag === now._tag ? 1 : 0
  const kept = old.fields.filter(({ name }) => now.fields.some((field) => field.name === name))
  const overlap = (2 * kept.length + 1) / (old.fields.length + now.fields.length + 1)
  const classes = old._tag === "Class" && now._tag === "Class"
  if (classes && old.name === now.name) return overlap === 1 ? successor + 1 : successor
  const tagged = kept.some(({ shape }) => shape._tag === "Constant")
  // With nothing to show that they are one type, a member that is gone would pass for one that has lost its fields.
  if (rivals && !tagged && (classes || 2 * kept.length < old.fields.length)) return -1
  return 1 + overlap
}

/** Gives the value of a field that a stored value lacks: its constructor's default, its decoder's, or `Option.none`. */
const defaultOf = ({ name, shape }: Field): (() => unknown) | undefined => {
  const holder = Schema.Struct({ [name]: schemaOf(shape.ast) })
  const sources = [
    ...shape.ast.context?.constructorDefault === undefined ? [] : [(): unknown => holder.make({})],
    ...shape.ast.encoding === undefined ? [] : [(): unknown => Schema.decodeUnknownSync(holder)({})]
  ]
  const source = sources.find((source) => {
    try {
      return Object.hasOwn(source() as Fields, name)
    } catch (error) {
      // A default that throws `ValueError` says why it has no value to give.
      const cause = error instanceof Error && Cause.isCause(error.cause) ? Cause.squash(error.cause) : error
      if (cause instanceof ValueError) throw cause
      return false
    }
  })
  if (source !== undefined) return () => (source() as Fields)[name]
  return shape._tag === "Option" && shape.ast.context?.isOptional !== true ? Option.none : undefined
}
