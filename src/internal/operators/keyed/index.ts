/** State and timers for each key. */
export * as StateMachine from "./stateMachine.ts"
export type { StateMachineOptions } from "./stateMachine.ts"
