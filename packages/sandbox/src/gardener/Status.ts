/** How a Shoot's status moves. Each function takes the status and the time, and gives the fields that change. */

import type { Json } from "@infra/core/kube"
import { type Condition, projectName, type Shoot, type ShootStatus, technicalIdOf } from "./Kinds.js"

export type Change = (status: ShootStatus, now: string) => NonNullable<Json.MergePatch<ShootStatus>>

const conditionTypes = [
  "APIServerAvailable",
  "ControlPlaneHealthy",
  "ObservabilityComponentsHealthy",
  "EveryNodeReady",
  "SystemComponentsHealthy",
]

const verdicts = {
  healthy: { status: "True", reason: "HealthCheckSuccessful", message: "All checks passed." },
  pending: { status: "Progressing", reason: "ConditionsPending", message: "Waiting for the next health check." },
  asleep: { status: "True", reason: "ConditionNotChecked", message: "The Shoot is hibernated." },
}

const conditionsOf = (verdict: keyof typeof verdicts, before: ShootStatus, now: string) => {
  const of = (type: string, olds: ReadonlyArray<Condition> = []): Condition => {
    const same = olds.find((old) => old.type === type && old.status === verdicts[verdict].status)
    return { type, ...verdicts[verdict], lastTransitionTime: same?.lastTransitionTime ?? now, lastUpdateTime: now }
  }
  return {
    conditions: conditionTypes.map((type) => of(type, before.conditions)),
    constraints: [of("HibernationPossible", before.constraints)],
  }
}

const typeOf = ({ metadata, status }: Shoot): string => {
  if (metadata.deletionTimestamp) return "Delete"
  const last = status?.lastOperation
  return !last || (last.type === "Create" && last.state !== "Succeeded") ? "Create" : "Reconcile"
}

/** Whether the Shoot needs an operation. One that has failed waits for a new generation. */
export const isDue = (shoot: Shoot): boolean =>
  shoot.status?.observedGeneration !== shoot.metadata.generation ||
  !["Succeeded", "Failed"].includes(shoot.status?.lastOperation?.state ?? "")

const operation = (shoot: Shoot, state: string, progress: number, description: string, lastUpdateTime: string) => ({
  lastOperation: { type: typeOf(shoot), state, progress, description, lastUpdateTime },
})

export const requested =
  (shoot: Shoot): Change =>
  (_, now) =>
    operation(shoot, "Pending", 0, "The operation was asked for by annotation.", now)

export const started =
  (shoot: Shoot): Change =>
  (status, now) => ({
    ...operation(shoot, "Processing", 10, "Deploying the infrastructure and the control plane.", now),
    ...(shoot.spec.hibernation?.enabled ? conditionsOf("asleep", status, now) : {}),
    observedGeneration: shoot.metadata.generation,
    gardener: { id: "sandbox", name: "gardenlet-stand-in", version: "v1.149.3" },
    technicalID: technicalIdOf(shoot),
    uid: shoot.metadata.uid,
    seedName: shoot.spec.seedName,
    hibernated: status.hibernated ?? false,
  })

/** Every Shoot names an issuer, but only a managed one publishes its keys. The default is the internal API address. */
const issuerOf = ({ metadata }: Shoot, internalUrl: string): string =>
  metadata.annotations?.["authentication.gardener.cloud/issuer"] === "managed"
    ? `https://discovery.garden.invalid/projects/${projectName}/shoots/${metadata.uid}/issuer`
    : internalUrl

export const succeeded =
  (shoot: Shoot, url: string): Change =>
  (status, now) => ({
    ...operation(shoot, "Succeeded", 100, "The Shoot has been reconciled.", now),
    ...conditionsOf("pending", status, now),
    hibernated: shoot.spec.hibernation?.enabled ?? false,
    advertisedAddresses: [
      { name: "external", url },
      { name: "internal", url },
      { name: "service-account-issuer", url: issuerOf(shoot, url) },
    ],
    lastErrors: null,
  })

/** With a code the operation is `Failed`; without, it is an `Error` that is tried again. */
export const failed =
  (shoot: Shoot, description: string, code?: string): Change =>
  (_, now) => ({
    ...operation(shoot, code ? "Failed" : "Error", 10, description, now),
    lastErrors: [{ description, codes: code ? [code] : undefined, lastUpdateTime: now }],
  })

export const awaitsCheck = (shoot: Shoot): boolean =>
  shoot.status?.conditions?.some(({ status }) => status === "Progressing") ?? false

export const checked: Change = (status, now) => conditionsOf(status.hibernated ? "asleep" : "healthy", status, now)
