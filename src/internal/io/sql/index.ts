/** PostgreSQL: its names and types, sinks, and a store for checkpoints. */
export { connect, type Database, ensure, isName, isStorable, kindOf, nameOf, pathOf, quote } from "./database.ts"
export { sqlStore } from "./store.ts"
export { isJson, type Type, type TypeId, typesIn } from "./types.ts"
