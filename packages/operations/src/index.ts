/** What it takes to operate a fleet. Each component is a layer, which works for as long as its scope is open. */

export { ChaosExperiment } from "./chaos/ChaosExperiment.js"
export * as Chaos from "./chaos/index.js"
export * as Compliance from "./config/Admission.js"
export { ConfigSource } from "./config/ConfigSource.js"
export * as ConfigManager from "./config/index.js"
export * as InfraExporter from "./exporter/index.js"
export * as Prober from "./prober/index.js"
export * as ClusterProxy from "./proxy/index.js"
export * as QuotaExporter from "./quotas/index.js"
