/** The types of the keys that joins of streams and of collections take. */

/** TypeScript first checks an operator's options without the type of a stream that is described in the same call. */
export type Known<A> = unknown extends A ? Record<string, never> : A

type Common<A, B> = keyof Known<A> & keyof Known<B> & string

/** One or several of the fields that both records have. */
export type CommonFields<A, B> = Common<A, B> | ReadonlyArray<Common<A, B>>
