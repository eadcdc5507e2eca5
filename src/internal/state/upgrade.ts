/**
 * Pairs the states in a checkpoint with those that a program declares. A state is identified by its meaning, so whatever
 * would make its contents mean something else is refused, unless the program has said that it knows.
 */
import type { Declaration, OwnState } from "../engine/runtime/index.ts"
import type { Manifest, SavedState } from "./manifest.ts"
import { logKind } from "./store.ts"

/** The operators, states and aggregates that the program has named. */
export interface Upgrade {
  readonly startEmpty: ReadonlyArray<string>
  readonly dropped: ReadonlyArray<string>
}

export interface Pairing {
  readonly pairs: Array<readonly [saved: SavedState, own: OwnState]>
  /** Why the run cannot resume, each with its remedy. */
  readonly problems: Array<string>
  /** What it starts empty or drops because the program named it. */
  readonly notes: Array<string>
}

export const nameOf = (declaration: Declaration): string =>
  `the state "${declaration.state}" of ${operatorOf(declaration)}`

const operatorOf = ({ occurrence, operator }: Declaration): string =>
  `the operator "${operator}"${occurrence === 0 ? "" : ` (number ${occurrence + 1} of that name)`}`

/** An operator's stages are named after it, as in `join (left alone) (keys)`, and answer to each shorter name too. */
const lineageOf = (operator: string): Array<string> => {
  const parent = operator.replace(/ \([^()]*\)$/, "")
  return parent === operator ? [operator] : [operator, ...lineageOf(parent)]
}

const familyOf = (operator: string): string => lineageOf(operator).at(-1)!

const numbered = ({ occurrence, operator }: Declaration): string => `${familyOf(operator)}#${occurrence + 1}`

const namesOperator = (names: ReadonlyArray<string>, state: Declaration): boolean =>
  [...lineageOf(state.operator), numbered(state)].some((name) => names.includes(name))

const list = (option: keyof Upgrade, name: string): string => `\`${option}: [${JSON.stringify(name)}]\``

/** The states of each operator of this name. */
const operatorsNamed = <S>(name: string, states: ReadonlyArray<S>, of: (state: S) => Declaration): Array<Array<S>> => {
  const operators: Array<Array<S>> = []
  for (const state of states) if (of(state).operator === name) (operators[of(state).occurrence] ??= []).push(state)
  return operators.filter(() => true)
}

const wordOf = (words: Readonly<Record<string, string>>, name: string): string | undefined =>
  Object.hasOwn(words, name) ? words[name] : undefined

class Matcher implements Pairing {
  readonly pairs: Pairing["pairs"] = []
  readonly problems: Array<string> = []
  readonly notes: Array<string> = []
  private readonly version: Manifest["version"]
  private readonly upgrade: Upgrade

  constructor(version: Manifest["version"], upgrade: Upgrade) {
    this.version = version
    this.upgrade = upgrade
  }

  /** Operators of one name are paired in order. If their number has changed, only the program knows which came or went. */
  operators(saved: Array<Array<SavedState>>, all: Array<Array<OwnState>>): void {
    const own = all.length === saved.length ? all : all.filter((states) => states.some(({ former }) => !former))
    const [before, now] = [saved.map(([state]) => state), own.map(([state]) => state.declaration)]
    if (saved.length === 0) return now.forEach((state) => this.added(state, nameOf(state)))
    if (own.length === 0) return before.forEach((state) => this.removed(state, nameOf(state)))
    if (saved.length === own.length) return saved.forEach((states, at) => this.operator(states, own[at]))
    const { dropped, startEmpty } = this.upgrade
    const kept = saved.filter((_, at) => !dropped.includes(numbered(before[at])))
    const old = own.filter((_, at) => !startEmpty.includes(numbered(now[at])))
    const { operator } = before[0]
    if (kept.length === old.length) {
      this.notes.push(`the operators named "${operator}" are ${own.length}, and were ${saved.length}`)
      return kept.forEach((states, at) => this.operator(states, old[at]))
    }
    const [option, last] = own.length > saved.length
      ? ["startEmpty", now.at(-1)!] as const
      : ["dropped", before.at(-1)!] as const
    this.problems.push(
      `it has ${saved.length} stateful operators named "${operator}", and this dataflow has ${own.length}; `
        + `name each that came or went by its number, as in ${list(option, numbered(last))}`
    )
  }

  private operator(saved: ReadonlyArray<SavedState>, own: ReadonlyArray<OwnState>): void {
    const inner = new Matcher(this.version, this.upgrade)
    inner.states(saved, own)
    const { declaration } = own[0]
    const isReset = namesOperator(this.upgrade.dropped, saved[0]) && namesOperator(this.upgrade.startEmpty, declaration)
    if (inner.problems.length > 0 && isReset) {
      return void this.notes.push(`${operatorOf(declaration)} has changed, and starts empty`)
    }
    this.pairs.push(...inner.pairs)
    this.problems.push(...inner.problems)
    this.notes.push(...inner.notes)
  }

  private states(saved: ReadonlyArray<SavedState>, own: ReadonlyArray<OwnState>): void {
    const hasAggregates = own.flatMap(({ declaration }) => Object.keys(declaration.aggregates))
    for (const before of saved) {
      const alike = own.filter(({ declaration: { kind, state } }) => state === before.state && kind === before.kind)
      const now = alike.find(({ state }) => !("difference" in state.reading(this.version, before.shapes))) ??
        alike.at(0)
      if (now === undefined) this.removed(before, nameOf(before))
      else {
        this.pairs.push([before, now])
        this.compare(before, now, hasAggregates)
      }
    }
    if (this.pairs.some(([, { former }]) => former)) return
    for (const now of own) {
      if (!now.former && !this.pairs.some(([, paired]) => paired === now)) {
        this.added(now.declaration, nameOf(now.declaration))
      }
    }
  }

  private compare(before: SavedState, { declaration: now, state }: OwnState, aggregates: ReadonlyArray<string>): void {
    const { problems } = this
    const family = familyOf(now.operator)
    const count = problems.length
    const refuse = (difference: string): void => {
      const both = `${list("dropped", family)} and ${list("startEmpty", family)}`
      problems.push(`${difference}; change it back, or start the operator afresh with both ${both}`)
    }
    if (now.placement !== before.placement) {
      refuse(`the placement of ${nameOf(now)} was "${before.placement}", and is now "${now.placement}"`)
    }
    if (this.version > 1) {
      for (const option of Object.keys({ ...before.meaning, ...now.meaning })) {
        const [was, is] = [before, now].map(({ meaning }) => wordOf(meaning, option) ?? "not given")
        if (was !== is) refuse(`the ${option} of ${operatorOf(now)} was ${was}, and is now ${is}`)
      }
      for (const name of Object.keys({ ...before.aggregates, ...now.aggregates })) this.aggregate(name, before, now)
    }
    if (problems.length > count) return
    const reading = state.reading(this.version, before.shapes)
    if ("difference" in reading) return refuse(`the Schema of ${nameOf(now)} ${reading.difference}`)
    // Version 1 does not say what its aggregates are, so any change of Schema may be a change of those.
    if (this.version > 1 || reading.same || aggregates.length === 0) return
    if (this.upgrade.dropped.length > 0 || aggregates.some((name) => this.upgrade.startEmpty.includes(name))) return
    problems.push(
      `the aggregates of ${operatorOf(now)} have changed, from ${before.shapes[0]}; resume once with the program as it `
        + "was, which stores what they are, and change them after that"
    )
  }

  private aggregate(name: string, before: Declaration, now: Declaration): void {
    const [was, is] = [wordOf(before.aggregates, name), wordOf(now.aggregates, name)]
    const subject = `the aggregate "${name}" of ${operatorOf(now)}`
    if (was === undefined) this.added(now, subject, name)
    else if (is === undefined) this.removed(before, subject, name)
    else if (was !== is) {
      this.problems.push(
        `${subject} was ${was}, and is now ${is}; change it back, or give it another name, and say `
          + `${list("dropped", name)} and that name under \`startEmpty\``
      )
    }
  }

  /** Something new would know nothing of the records before the checkpoint. */
  private added(state: Declaration, subject: string, aggregate?: string): void {
    if (this.isNamed("startEmpty", state, aggregate)) return void this.notes.push(`${subject} is new, and starts empty`)
    const remedy = list("startEmpty", aggregate ?? familyOf(state.operator))
    this.problems.push(`it lacks ${subject}, which is new in this dataflow; to go on without its past, say ${remedy}`)
  }

  private removed(state: Declaration, subject: string, aggregate?: string): void {
    if (this.isNamed("dropped", state, aggregate)) return void this.notes.push(`${subject} is dropped`)
    const remedy = list("dropped", aggregate ?? familyOf(state.operator))
    this.problems.push(`it has ${subject}, which is missing from this dataflow; to let it go, say ${remedy}`)
  }

  private isNamed(option: keyof Upgrade, state: Declaration, aggregate: string | undefined): boolean {
    const names = this.upgrade[option]
    return aggregate === undefined ? namesOperator(names, state) : names.includes(aggregate)
  }
}

/** What several stages of one operator have to say is said once. */
const onceEach = (problems: ReadonlyArray<string>): Array<string> => {
  const said = problems.map((problem) => problem.replace(/( \([^()"]*\))+"/g, "\""))
  return problems.filter((_, at) => said.indexOf(said[at]) === at)
}

export const pairStates = (manifest: Manifest, own: ReadonlyArray<OwnState>, upgrade: Upgrade): Pairing => {
  const matcher = new Matcher(manifest.version, upgrade)
  const saved = manifest.states.filter(({ kind }) => kind !== logKind)
  const declarations = [...saved, ...own.map(({ declaration }) => declaration)]
  for (const name of new Set(declarations.map(({ operator }) => operator))) {
    matcher.operators(
      operatorsNamed(name, saved, (state) => state),
      operatorsNamed(name, own, ({ declaration }) => declaration)
    )
  }
  return { pairs: matcher.pairs, problems: onceEach(matcher.problems), notes: [...new Set(matcher.notes)] }
}
