/**
 * Property checks and a deterministic simulator. Every check is an effect that fails with a shrunk counterexample, so
 * it works under any test runner.
 *
 * @module
 */
export { builderLaws, containerLaws, type LawOptions } from "./internal/testing/containerLaws.ts"
export { fromTimedInput, type TimedInput, timedInput, type TimedInputOptions } from "./internal/testing/inputs.ts"
export { type CheckOptions, LawError, timestampLaws } from "./internal/testing/laws.ts"
export { agreesWith, type PropertyOptions, sameEverywhere } from "./internal/testing/properties.ts"
export { layerSimulator, simulate, SimulationError, type SimulatorOptions } from "./internal/testing/simulator.ts"
