/** Generated functions. Users' values reach them as bound constants, and field names as quoted strings; nothing else does. */
import { type Compiled, generate, generateOnce, quote, quoteKey, recordMaker } from "../value/index.ts"
import type { Slot } from "./layout.ts"

/** One function under construction: a prologue of loads that are hoisted out of the loop, and a body. */
export class Program {
  private readonly constants: Array<unknown> = []
  private readonly hoisted: Map<string, string> = new Map()
  private readonly lines: Array<string> = []
  private readonly samples: Set<string> = new Set()
  private names: number = 0
  private readonly returnsRecords: boolean
  private readonly site: Compiled | undefined

  constructor(
    { returnsRecords = false, site }: { readonly returnsRecords?: boolean; readonly site?: Compiled | undefined } = {}
  ) {
    this.site = site
    this.returnsRecords = returnsRecords
  }

  /** A name for a value that is fixed for the life of the function. */
  bind(value: unknown): string {
    if (value === undefined || value === null || typeof value === "boolean") return String(value)
    if (typeof value === "string") return quote(value)
    return `k${this.constants.push(value) - 1}`
  }

  /** A name for an expression that is evaluated once per call. */
  hoist(expression: string): string {
    let name = this.hoisted.get(expression)
    if (name === undefined) this.hoisted.set(expression, name = this.fresh())
    return name
  }

  /** A name for an expression that is evaluated here. */
  local(expression: string): string {
    const name = this.fresh()
    this.line(`const ${name} = ${expression};`)
    return name
  }

  /** A name for a new plain object. One that may never be built is a literal, which V8 sees through most easily. */
  record(fields: ReadonlyArray<readonly [name: string, value: string]>): string {
    if (!this.returnsRecords) {
      return this.local(`{ ${fields.map(([name, value]) => `${quoteKey(name)}: ${value}`).join(", ")} }`)
    }
    const params = fields.map((_, at) => `p${at}`)
    const make = generateOnce(recordMaker(params.join(), "", fields.map(([name], at) => [name, params[at]])))
    return this.local(`${this.bind(make)}(${fields.map(([, value]) => value).join(", ")})`)
  }

  fresh(): string {
    return `v${this.names++}`
  }

  line(text: string): void {
    this.lines.push(text)
  }

  /**
   * A loop over rows `i`, whose code may end early with `continue`. V8 checks and reloads every typed array on each turn,
   * which is half the work of a light loop, so a turn can take several rows.
   */
  range(from: string, to: string, rowsInTurn: number, emitRow: () => void): void {
    this.line(`for (let i = ${from} | 0;;) {`)
    for (let row = 0; row < rowsInTurn; row++) {
      this.line(`if (i >= ${to}) break; do {`)
      emitRow()
      this.line("} while (false); i = i + 1 | 0;")
    }
    this.line("}")
  }

  /**
   * The literal passed to `Schema.Struct` has the hidden class of its records, and tells V8 that each field holds a
   * pointer. Every float would then be boxed, even in a row that is never built. One sample of integers undoes that.
   */
  sample(fields: ReadonlyArray<Slot>): void {
    this.samples.add(`({ ${fields.map(({ name }) => `${quoteKey(name)}: 0`).join(", ")} });`)
  }

  compile<F>(name: string, params: string): F {
    return this.link(["return function", name, `(${params}) {`, ...this.loads(), ...this.lines, "};"])
  }

  /**
   * The lines become a function of their own, which is passed what is hoisted. So a new shape in the engine's objects does
   * not deoptimize the loop, after which Node 20 can leave it for good in the slower code of on-stack replacement.
   */
  compileLoop<F>(name: string, params: string): F {
    const all = [params, ...this.hoisted.values()].join(", ")
    return this.link([
      `var loop = function ${name}(${all}) {`,
      ...this.lines,
      `}; return function prologue(${params}) {`,
      ...this.loads(),
      `return loop(${all}); };`
    ])
  }

  private loads(): Array<string> {
    return Array.from(this.hoisted, ([expression, local]) => `const ${local} = ${expression};`)
  }

  private link<F>(source: ReadonlyArray<string>): F {
    // V8 folds a `const` into the code, where it would load and check a parameter at every use.
    const constants = this.constants.map((_, at) => `const k${at} = constants[${at}];`)
    return generate<F>(
      ["constants"],
      [...constants, ...this.samples, ...source].join("\n"),
      [this.constants],
      this.site
    )
  }
}
