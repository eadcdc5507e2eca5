/** The types of the keys that joins of streams and of collections take. */

/**
 * The default of `A` in a signature that takes the stream first. TypeScript checks the options once before it has the
 * type of a stream that is described in the same call, and these records have any field that the options may name.
 */
export type Unseen = Record<string, never>

/** TypeScript first checks an operator's options without the type of a stream that is described in the same call. */
export type Known<A> = unknown extends A ? Unseen : A

type Common<A, B> = keyof Known<A> & keyof Known<B> & string

/** One or several of the fields that both records have. */
export type CommonFields<A, B> = Common<A, B> | ReadonlyArray<Common<A, B>>
