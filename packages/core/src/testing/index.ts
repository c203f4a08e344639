/** Kubernetes and every port in memory, on virtual time, and crash exploration. It depends on no test runner. */

export { cluster } from "./Clusters.js"
export { type Exploration, ExplorationFailed, explore } from "./Explore.js"
export type { Fault } from "./Faults.js"
export { type Failures, isStale, sideEffect } from "./Process.js"
export type { Program } from "./Program.js"
export * as MemoryPorts from "./ports/index.js"
export type { Scenario } from "./Scenario.js"
export { statusViolations } from "./StatusRules.js"
export { type SettleOptions, Unsettled, World, type WorldService } from "./World.js"
