/** Adds the kinds of state to the engine's context. */
import type { Context as EngineContext } from "../engine/graph/index.ts"
import type { Measured, OperatorContext, Stored } from "../engine/runtime/index.ts"
import { BatchSet } from "./batches.ts"
import { Tree } from "./orderedIndex.ts"
import { Sections } from "./sections.ts"
import { StoredIndex } from "./storedIndex.ts"
import { PlainTable } from "./table.ts"
import type { Owner } from "./tracked.ts"
import type { Context, OrderedIndex, OrderedIndexOptions, Sized } from "./types.ts"
import { WholeState } from "./whole.ts"

const named = (name: string, sized: Sized): Measured => ({
  name,
  get size() {
    return sized.size
  },
  get bytes() {
    return sized.bytes
  }
})

export const withStates = <T>(context: EngineContext<T>): Context<T> => {
  const { peers, worker } = context
  const owner = (): Owner => ({ worker, peers, declared: (context as unknown as OperatorContext).declaring() })
  const store = <S extends Stored>(state: S, sized: Sized | undefined): S => {
    const { measured, stored } = owner().declared
    if (stored.some(({ name }) => name === state.name)) throw new Error(`it has two states named "${state.name}"`)
    stored.push(state)
    if (sized !== undefined) measured.push(named(state.name, sized))
    return state
  }
  const storeSized = <S extends Stored & Sized>(state: S): S => store(state, state)
  const methods: Omit<Context<T>, keyof EngineContext<T>> = {
    state: (state) => void store(new WholeState(state, owner()), undefined),
    formerState: (state) => void owner().declared.former.push(new WholeState(state, owner())),
    table: (options) => storeSized(new PlainTable(options, owner())),
    sectionedTable: (options) => storeSized(new Sections(options, owner())),
    batches: (options) => storeSized(new BatchSet(options, owner())),
    orderedIndex<V>(options?: OrderedIndexOptions<V>): OrderedIndex<V> {
      if (options !== undefined) {
        const index = new StoredIndex(options, owner())
        return store(index, index.tree).tree
      }
      const tree = new Tree<V>()
      // Its entries are those of another state, which has counted them.
      owner().declared.measured.push({
        name: "ordered index",
        size: 0,
        get bytes() {
          return tree.bytes
        }
      })
      return tree
    },
    onRestored: (f) => void owner().declared.onRestored.push(f)
  }
  return Object.assign(context, methods)
}
