import { kinds as core } from "@infra/core/internal"
import { ChaosExperiment } from "./chaos/ChaosExperiment.js"
import { ConfigSource } from "./config/ConfigSource.js"

/** Every kind of the group, core's included. A ConfigSource comes before the Clusters that must comply with it. */
export const kinds: readonly [typeof ConfigSource, ...typeof core, typeof ChaosExperiment] = [
  ConfigSource,
  ...core,
  ChaosExperiment,
]
