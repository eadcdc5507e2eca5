/** The type of a state that a user's function may change in place, though its Schema's type is read-only. */

type Collection<V> = V extends ReadonlyArray<unknown> ? { -readonly [At in keyof V]: V[At] }
  : V extends ReadonlyMap<infer K, infer Item> ? Map<K, Item>
  : V extends ReadonlySet<infer Item> ? Set<Item>
  : V

/**
 * A state whose fields can be assigned, and whose own arrays, maps and sets can be changed. Anything deeper stays
 * read-only, since it may be a record that others share.
 */
export type Mutable<S> =
  & S
  & (S extends Readonly<Record<string, unknown>> ? { -readonly [Name in keyof S]: Field<S, Name> } : Collection<S>)

/** A field that its Schema already makes assignable keeps its type, and so takes whatever it is declared to. */
type Field<S, Name extends keyof S> = Same<Pick<S, Name>, Readonly<Pick<S, Name>>> extends true ? Collection<S[Name]>
  : S[Name]

type Same<A, B> = (<X>() => X extends A ? 1 : 0) extends <X>() => X extends B ? 1 : 0 ? true : false
