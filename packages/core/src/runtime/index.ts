/** Controllers, and the definition of kinds. It knows nothing of TiDB. */

export * as Controller from "./Controller.js"
export * as Crd from "./Crd.js"
export * as Election from "./Election.js"
export * as Field from "./Field.js"
export * as Listener from "./Listener.js"
export { Metrics } from "./Metrics.js"
export { type Outcome, Stalled, Waiting } from "./Outcome.js"
export * as Rbac from "./Rbac.js"
export { type Condition, conditionOf, isReady, type Status } from "./Status.js"
