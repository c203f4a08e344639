import type { StringMap } from "@infra/core/kube"
import type { Claim, Pod } from "../src/kubernetes/Workloads.js"

export const metadataOf = (name: string): Pod["metadata"] => ({ name, namespace: "t", uid: name, resourceVersion: "1" })

export const runningPod = (name: string, { ready = true, annotations = {} as StringMap } = {}): Pod => ({
  metadata: { ...metadataOf(name), annotations },
  spec: { containers: [] },
  status: { phase: "Running", conditions: [{ type: "Ready", status: ready ? "True" : "False" }] },
})

export const claimOf = (name: string): Claim => ({
  metadata: metadataOf(name),
  spec: { accessModes: [], resources: { requests: { storage: "1Gi" } } },
})
