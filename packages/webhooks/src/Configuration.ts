import type { Json } from "@infra/core"
import type { Route } from "./Routes.js"

export interface ConfigurationOptions {
  readonly name: string
  /** How the API server reaches a route, as a webhook's `clientConfig`. */
  readonly clientConfig: (path: string) => object
}

/** The MutatingWebhookConfiguration and ValidatingWebhookConfiguration that send requests to these routes. */
export const configurationsOf = (
  routes: ReadonlyArray<Route<unknown>>,
  { name, clientConfig }: ConfigurationOptions,
): ReadonlyArray<Json.JsonObject> =>
  (["mutate", "validate"] as const).map((type) => ({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: type === "mutate" ? "MutatingWebhookConfiguration" : "ValidatingWebhookConfiguration",
    metadata: { name },
    webhooks: routes
      .filter((route) => route.type === type)
      .map(({ path, operations, resource: { group, version, kind, plural } }) => ({
        name: `${type}-${kind.toLowerCase()}.${group}`,
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        failurePolicy: "Fail",
        timeoutSeconds: 10,
        clientConfig: clientConfig(path),
        rules: [{ apiGroups: [group], apiVersions: [version], resources: [plural], operations }],
      })),
  }))
