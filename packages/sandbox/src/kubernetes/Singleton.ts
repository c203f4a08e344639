import { Kind, Namespace } from "@infra/core/kube"
import { Controller } from "@infra/core/runtime"
import type { Effect } from "effect"

/** Exactly one object, which every cluster has. */
const Anchor = Kind.withLabels(Namespace, { "kubernetes.io/metadata.name": "default" })

/** A controller of a cluster as a whole. It runs again when anything that it read changes, deletions included. */
export const controller = <R>(
  name: string,
  reconcile: (run: Controller.PlainRun) => Effect.Effect<void, unknown, R>,
): Controller.Controller<R> =>
  Controller.plain(Anchor, {
    name,
    backoff: { first: "100 millis", max: "5 seconds" },
    reconcile: (_, run) => reconcile(run),
  })
