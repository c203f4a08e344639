import { type Cluster, Json, Kube, Rbac } from "@infra/core"
import type { Rulebook } from "@infra/webhooks"
import { Effect } from "effect"
import { faultsOf, governs } from "./Compliance.js"
import { ConfigSource } from "./ConfigSource.js"

/**
 * Adds the rules of every ConfigSource to a Cluster's rulebook, such as `Admission.cluster`. Only a new fault is
 * refused, so a Cluster from before a rule can still be scaled, paused and deleted.
 */
export const enforcedBy = <R>(
  rules: Rulebook<Pick<Cluster, "spec">, R>,
): Rulebook<Pick<Cluster, "spec">, R | Kube> => ({
  ...rules,
  permissions: [...(rules.permissions ?? []), Rbac.read(ConfigSource)],
  validate: Effect.fnUntraced(function* (cluster, before) {
    const verdict = yield* rules.validate(cluster, before)
    const sources = (yield* (yield* Kube).list(ConfigSource)).filter((source) => governs(source, cluster))
    if (sources.length === 0) return verdict
    const old = before ? sources.flatMap((source) => faultsOf(source, before)) : []
    const found = sources.flatMap((source) => faultsOf(source, cluster))
    return {
      ...verdict,
      faults: [...verdict.faults, ...found.filter((fault) => !old.some((one) => Json.equals(one, fault)))],
    }
  }),
})
