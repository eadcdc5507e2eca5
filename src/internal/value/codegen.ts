/** Compiles functions from source text. Every caller also has a plain path, for where that is forbidden. */

const probe = (): boolean => {
  try {
    // oxlint-disable-next-line typescript/no-implied-eval
    return new Function("return true")() === true
  } catch {
    return false
  }
}

/** False under a content security policy or `--disallow-code-generation-from-strings`. */
export const canGenerate: boolean = probe()

let generated = 0

/**
 * Runs `body` in strict mode with `params` bound to `args`, and gives what it returns. V8 shares type feedback between
 * functions of equal source, so each is numbered.
 */
export const generate = <F>(params: ReadonlyArray<string>, body: string, args: ReadonlyArray<unknown>): F =>
  // oxlint-disable-next-line typescript/no-implied-eval
  new Function(...params, `"use strict"; // ${generated++}\n${body}`)(...args) as F

/**
 * `name` as a string literal, for `record[${quote(name)}]`. In an object literal `"__proto__": x` sets the prototype,
 * so use `quoteKey` there.
 */
export const quote = (name: string): string => JSON.stringify(name)

/** `name` as the key of an own property in an object literal. */
export const quoteKey = (name: string): string => name === "__proto__" ? `[${quote(name)}]` : quote(name)
