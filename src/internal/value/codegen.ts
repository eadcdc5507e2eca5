/** Compiles functions from source text. Every caller also has a plain path, for where that is forbidden. */

/** What every object inherits, such as `__proto__`, counts as a field only when it is the record's own. */
export const isInherited = (name: string): boolean => name in Object.prototype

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

/** Functions that have been compiled, by their source. */
export type Compiled = Map<string, Factory>

/** While `sharingCode` lasts. */
let shared: Compiled | undefined = undefined

type Factory = (...args: ReadonlyArray<unknown>) => unknown

/**
 * Runs `body` in strict mode with `params` bound to `args`, and gives what it returns. V8 shares type feedback between
 * functions of equal source, so each is numbered. One that is in `kept` is not compiled again, and keeps its feedback.
 */
export const generate = <F>(
  params: ReadonlyArray<string>,
  body: string,
  args: ReadonlyArray<unknown>,
  kept: Compiled | undefined = shared
): F => {
  const compile = (): Factory =>
    // oxlint-disable-next-line typescript/no-implied-eval
    new Function(...params, `"use strict"; // ${generated++}\n${body}`) as Factory
  if (kept === undefined) return compile()(...args) as F
  const source = `${params.join()}\n${body}`
  if (!kept.has(source)) kept.set(source, compile())
  return kept.get(source)!(...args) as F
}

const constants: Map<string, unknown> = new Map()

/** For a body that closes over nothing. Its result is kept, so that later runs find it optimized. */
export const generateOnce = <F>(body: string): F => {
  if (constants.size > mostShared) constants.clear()
  if (!constants.has(body)) constants.set(body, generate([], body, []))
  return constants.get(body) as F
}

const sharedFactories: Compiled = new Map()
const mostShared = 4096

/** Compiles equal sources once during `f`. That suits simulated runs, which end before their code could get hot. */
export const sharingCode = (f: () => void): void => {
  const before = shared
  if (sharedFactories.size > mostShared) sharedFactories.clear()
  shared = sharedFactories
  try {
    f()
  } finally {
    shared = before
  }
}

/**
 * `name` as a string literal, for `record[${quote(name)}]`. In an object literal `"__proto__": x` sets the prototype,
 * so use `quoteKey` there.
 */
export const quote = (name: string): string => JSON.stringify(name)

/** `name` as the key of an own property in an object literal. */
export const quoteKey = (name: string): string => name === "__proto__" ? `[${quote(name)}]` : quote(name)

/**
 * Source for a function that gives a plain object of these fields. It uses a constructor where it can: if V8 once finds a
 * whole batch of a literal's objects alive, it makes all later ones in the old generation, where they pile up.
 */
export const recordMaker = (
  params: string,
  statements: string,
  fields: ReadonlyArray<readonly [name: string, value: string]>
): string => {
  if (fields.some(([name]) => isInherited(name))) {
    const entries = fields.map(([name, value]) => `${quoteKey(name)}: ${value}`)
    return `return (${params}) => { ${statements}; return { ${entries.join(", ")} } }`
  }
  const stores = fields.map(([name, value]) => `this[${quote(name)}] = ${value};`)
  return `function Plain(${params}) { ${statements}; ${stores.join(" ")} }
    Plain.prototype = Object.prototype
    return (${params}) => new Plain(${params})`
}
