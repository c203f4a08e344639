import { conditionOf, Kube, type Metrics } from "@infra/core"
import { Collector } from "@infra/core/internal"
import { Effect, type Scope } from "effect"
import { ConfigSource } from "./ConfigSource.js"

export const publish: Effect.Effect<void, never, Kube | Metrics | Scope.Scope> = Effect.flatMap(Kube, (kube) => {
  const gauge = (name: string, help: string, read: (status: ConfigSource["status"]) => number) =>
    Collector.gauge(
      { name: `infra_config_${name}`, help, labelNames: ["source"] },
      Effect.map(Collector.cached(kube.list(ConfigSource)), (all = []) =>
        all.map(({ metadata, status }) => [{ source: metadata.name }, read(status)]),
      ),
    )
  return Effect.all(
    [
      gauge("synced", "Whether the branch's newest commit is served.", (status) =>
        Number(conditionOf(status, "Ready")?.status === "True"),
      ),
      gauge("rejected", "Whether the branch's newest commit is bad.", ({ rejected }) => Number(rejected !== undefined)),
      gauge(
        "affected_clusters",
        "The Clusters that the commit in force changed.",
        ({ affected }) => affected?.count ?? 0,
      ),
      gauge("noncompliant_clusters", "The Clusters that break a rule.", ({ nonCompliant }) => nonCompliant?.count ?? 0),
    ],
    { discard: true },
  )
})
