/** The stores that remember what each spelling means. */
import { type Column, growingDictionary, type Lease } from "../../../container/index.ts"
import { GROUP, Interner, stage } from "./interner.ts"
import { copyOf, FormStore, type Parse, resized, ValueStore } from "./stores.ts"
import type { Form } from "./usual.ts"

/** What the readers of one source remember of one field, together. */
const MOST_ENTRIES = 1 << 18
const MOST_BYTES = 1 << 24
/** Longer text seldom repeats. */
const LONGEST = 256
/** After a dictionary whose text did not repeat, so many times its rows go without one. */
const PAUSE = 16

/** Code 0 is empty text, and also what a row without a value has. */
const newDictionary = (): Array<unknown> => Object.assign(growingDictionary(), [""])

/** For text. Each spelling is decoded and checked once, and then found by its bytes. */
export class TextStore extends FormStore {
  codes: Uint32Array = new Uint32Array(0)
  /** The bounds of the cells that `settle` has still to look up. Any other row ends at 0. */
  private starts: Int32Array = new Int32Array(0)
  private ends: Int32Array = new Int32Array(0)
  /** It only grows, so that batches can share it, and with it what has been worked out for its entries. */
  private dictionary: Array<unknown> = newDictionary()
  private interner: Interner = new Interner()
  /** The rows since the dictionary was started, and those still to go without one. */
  private rows: number = 0
  private paused: number = 0
  private characters: number = 0
  private readonly sharers: () => number

  constructor(parse: Parse, form: Form, sharers: () => number) {
    super(parse, form)
    this.sharers = sharers
  }

  /** Notes a cell that is sure to be text, which `settle` then stores. */
  defer(start: number, end: number, row: number): true {
    this.starts[row] = start
    this.ends[row] = end
    return true
  }

  /** Stores the cells that were deferred in the rows from `from` to `to`. */
  settle(bytes: Uint8Array, view: DataView, from: number, to: number): void {
    for (; from < to; from += GROUP) this.settleGroup(bytes, view, from, Math.min(GROUP, to - from))
  }

  /** As `read`. `view` is of the same bytes. */
  intern(bytes: Uint8Array, view: DataView, start: number, end: number, row: number): boolean {
    this.ends[row] = 0
    const code = this.interner.find(view, start, end)
    if (code < 0) return this.learn(bytes, view, start, end, row)
    this.codes[row] = code
    this.levels[row] = this.form.depth
    return true
  }

  private settleGroup(bytes: Uint8Array, view: DataView, from: number, count: number): void {
    const { codes, ends, form: { depth }, interner, levels, starts } = this
    for (let i = 0, row = from; i < count; i++, row++) {
      if (ends[row] > 0) stage(i, view, bytes.length, starts[row], ends[row])
    }
    interner.preload(count)
    for (let i = 0, row = from; i < count; i++, row++) {
      if (ends[row] === 0) continue
      const code = interner.findStaged(i, view, starts[row], ends[row])
      if (code < 0) this.learn(bytes, view, starts[row], ends[row], row)
      else {
        codes[row] = code
        levels[row] = depth
      }
    }
  }

  /** Stores a cell that has no code yet. */
  private learn(bytes: Uint8Array, view: DataView, start: number, end: number, row: number): boolean {
    if (!this.read(bytes, start, end, row)) return false
    // What an empty cell means may depend on its row.
    if (this.codes[row] > 0 && this.paused <= 0 && end - start <= LONGEST) {
      this.interner.add(view, start, end, this.codes[row])
    }
    return true
  }

  protected putContent(row: number, content: unknown): void {
    this.ends[row] = 0
    this.codes[row] = content === undefined || content === "" ? 0 : this.dictionary.push(content) - 1
    if (typeof content === "string") this.characters += content.length
  }

  override resize(rows: number): void {
    super.resize(rows)
    this.codes = resized(this.codes, rows)
    this.starts = resized(this.starts, rows)
    this.ends = resized(this.ends, rows)
  }

  take(length: number, lease: Lease | undefined): ReadonlyArray<Column> {
    const { dictionary } = this
    const share = 1 / Math.min(256, this.sharers())
    const full = dictionary.length > MOST_ENTRIES * share || this.characters > MOST_BYTES * share
    this.rows += length
    if (full || this.paused > 0) {
      this.paused = this.paused > 0 ? this.paused - length : 2 * dictionary.length > this.rows ? PAUSE * this.rows : 0
      this.dictionary = newDictionary()
      if (this.interner.size > 0) this.interner = new Interner()
      this.rows = this.characters = 0
    }
    return [...this.flags(length), { _tag: "Coded", codes: copyOf(this.codes, length, lease), dictionary }]
  }
}

/** The most spellings of booleans and literals that are remembered. */
const MOST_WORDS = 1 << 10

/** For booleans and literals, which have few spellings. */
export class WordStore extends ValueStore {
  private readonly interner: Interner = new Interner()
  private readonly words: Array<unknown> = []
  private last: unknown = undefined

  override put(row: number, value: unknown): void {
    super.put(row, this.last = value)
  }

  /** As `read`. `view` is of the same bytes. */
  intern(bytes: Uint8Array, view: DataView, start: number, end: number, row: number): boolean {
    const code = this.interner.find(view, start, end)
    if (code >= 0) return this.offer(row, this.words[code])
    if (!this.read(bytes, start, end, row)) return false
    // What an empty cell means may depend on its row.
    const sure = typeof this.last === "boolean" || typeof this.last === "number" ||
      (typeof this.last === "string" && this.last !== "")
    if (sure && end - start <= LONGEST && this.words.length < MOST_WORDS) {
      this.interner.add(view, start, end, this.words.push(this.last) - 1)
    }
    return true
  }
}
