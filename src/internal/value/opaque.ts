/**
 * What an opaque type says of itself. Values that its codec turns into equal data are always equal, since a copy from
 * another thread is no more than that; the type's own equality may make more of them so.
 */
import * as Equal from "effect/Equal"
import * as Hash from "effect/Hash"
import * as Schema from "effect/Schema"
import { annotationOf, builtIn, cached, schemaOf } from "./ast.ts"
import type { Ordering } from "./dataOrder.ts"
import { isPlain } from "./parts.ts"
import type { Opaque, Shape } from "./shapeTypes.ts"

export const orderAnnotation = "effect-dataflow/Order"
export const hashAnnotation = "effect-dataflow/Hash"

export interface OwnRules {
  readonly equals: ((a: unknown, b: unknown) => boolean) | undefined
  /** Gives `undefined` for a value that is hashed by its data. */
  readonly hash: (value: unknown) => number | undefined
  readonly order: ((a: unknown, b: unknown) => Ordering) | undefined
}

const constantHash = (): number => 0

/** Whether it is a type with an equality of its own and no hash. */
export const hashesAlike = (shape: Shape): boolean => shape._tag === "Opaque" && ownRulesOf(shape).hash === constantHash

export const ownRulesOf: (shape: Opaque) => OwnRules = cached(({ data, node }: Opaque): OwnRules => {
  const order = annotationOf(node, orderAnnotation) as OwnRules["order"]
  const hash = annotationOf(node, hashAnnotation) as ((value: unknown) => number) | undefined
  const toEquivalence = annotationOf(node, "toEquivalence") as Schema.Annotations.ToEquivalence.Declaration<
    unknown,
    ReadonlyArray<Schema.Top>
  >
  // The equality of Effect's own types is that of their data.
  if (node._tag === "Declaration" && builtIn(node) === undefined) {
    if (toEquivalence !== undefined) {
      const equals = toEquivalence(node.typeParameters.map((parameter) => Schema.toEquivalence(schemaOf(parameter))))
      // Nothing says what such an equality looks at, so only a constant is sure to agree with it.
      return { equals, hash: hash ?? constantHash, order }
    }
    // `Equal` would hold apart parameters that are equal here, such as one instant in two zones.
    if (node.typeParameters.length === 0 || isPlain(data)) {
      return {
        equals: (a, b) => Equal.isEqual(a) && Equal.equals(a, b),
        hash: hash ?? ((value) => Equal.isEqual(value) ? Hash.hash(value) : undefined),
        order
      }
    }
  }
  return { equals: undefined, hash: hash ?? (() => undefined), order }
})
