import { hash } from "node:crypto"
import type { Pod } from "../kubernetes/Workloads.js"

export interface Ending {
  readonly exitCode: number
  readonly reason: string
  readonly message?: string | undefined
  readonly startedAt?: string
  readonly finishedAt?: string
}

/** What the kubelet knows of a pod's containers, which all fare alike. */
export interface View {
  readonly phase: "Pending" | "Running" | "Succeeded" | "Failed"
  readonly ready: boolean
  readonly state:
    | { readonly waiting: { readonly reason: string; readonly message?: string } }
    | { readonly running: { readonly startedAt: string } }
    | { readonly terminated: Ending }
  readonly restartCount?: number
  readonly lastState?: { readonly terminated: Ending } | undefined
}

export const lost: View = {
  phase: "Failed",
  ready: false,
  state: { terminated: { exitCode: 137, reason: "ContainerStatusUnknown" } },
}

/** A volume that is missing shows only in Events, and a variable that is missing in the status. */
export const waiting = (reason: string, message: string): View => ({
  phase: "Pending",
  ready: false,
  state: { waiting: reason === "FailedMount" ? { reason: "ContainerCreating" } : { reason, message } },
})

/** A made-up address, at which nothing listens. */
export const addressOf = ({ metadata }: Pod): string =>
  `100.96.${Buffer.from(metadata.uid.slice(0, 4), "hex").join(".")}`

/** An address of the pod's own. Linux routes all of 127.0.0.0/8 to loopback. */
export const loopbackOf = ({ metadata }: Pod): string =>
  `127.${[...hash("sha256", metadata.uid, "buffer").subarray(0, 3)].map((byte) => 1 + (byte % 254)).join(".")}`

export const of = (
  pod: Pod,
  { phase, ready, ...container }: View,
  podIP: string,
  now: string,
): NonNullable<Pod["status"]> => {
  const before = pod.status?.conditions ?? []
  const own = { PodScheduled: Boolean(pod.spec.nodeName), Initialized: true, ContainersReady: ready, Ready: ready }
  const conditions = Object.entries(own).map(([type, holds]) => {
    const status = holds ? "True" : "False"
    return before.find((old) => old.type === type && old.status === status) ?? { type, status, lastTransitionTime: now }
  })
  return {
    phase,
    podIP,
    // A Job's failure policy reads what an eviction left here.
    conditions: [...conditions, ...before.filter(({ type }) => !(type in own))],
    // The API server takes a resize only for a container whose status has its resources.
    containerStatuses: pod.spec.containers.map(({ name, image, resources }) => ({
      name,
      image,
      resources,
      ready,
      ...container,
    })),
  }
}
