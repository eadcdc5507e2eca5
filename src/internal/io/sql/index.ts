/** PostgreSQL, as a sink and as a store for checkpoints. */
export { connect, type Database, ensure, isStorable } from "./database.ts"
export { sqlStore } from "./store.ts"
