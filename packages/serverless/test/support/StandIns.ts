// Stand-ins for PD, for TiDB's status port, and for what runs pods in a data plane.

import { Controller, DatabaseError, isNotFound, Kind, Kube, Metrics } from "@infra/core"
import { Planes } from "@infra/core/internal"
import { MemoryPorts, sideEffect, World } from "@infra/core/testing"
import { Branch, ServerlessCluster } from "@infra/serverless"
import { Clock, Effect, Layer, Redacted } from "effect"
import { logAnnotation } from "../../../core/src/testing/MemoryApi.js"
import { plane, whole } from "../../../core/test/support/Running.js"
import { labels } from "../../src/api/Common.js"
import { Pd } from "../../src/keyspaces/Pd.js"
import { Tidb } from "../../src/pods/Tidb.js"

export const Node = whole("v1", "Node", "Cluster")
export const [Pod, Job, Deployment] = [whole("v1", "Pod"), whole("batch/v1", "Job"), whole("apps/v1", "Deployment")]

/** By name: `{ id, state, config, rate, consumed, root, load }`. */
export const keyspaces = World.state("PD", () => ({}))

/** What a test can change. `jobs` is how their pods end: `well`, `badly` or `never`. Pods in `silent` do not answer.
 * A TiDB pod whose memory is `poison` fails, one whose memory is `huge` finds no node, and none finds room on a node in `full`. */
export const mood = World.state("the mood", () => ({
  hasStandbyMode: true,
  jobs: "well",
  silent: [],
  poison: undefined,
  huge: undefined,
  full: [],
  started: [],
}))

const unreachable = new DatabaseError({ message: "no answer" })
const change = (label, act) =>
  sideEffect(label, Effect.suspend(act), { replyLost: unreachable, throttled: unreachable })

const ways = { ENABLED: ["DISABLED"], DISABLED: ["ENABLED", "ARCHIVED"], ARCHIVED: ["TOMBSTONE"], TOMBSTONE: [] }

const pd = (all) => ({
  find: (_, name) => Effect.sync(() => all[name] && { ...all[name] }),
  create: (_, name, config) =>
    change("create a keyspace in PD", () => {
      if (all[name]) return new DatabaseError({ message: "keyspace already exists" })
      all[name] = { id: Object.keys(all).length + 1, state: "ENABLED", config }
      return Effect.succeed({ ...all[name] })
    }),
  setState: (_, name, state) =>
    change(`make a keyspace ${state} in PD`, () =>
      all[name].state === state || ways[all[name].state].includes(state)
        ? Effect.succeed({ ...Object.assign(all[name], { state }) })
        : Effect.die(`cannot change keyspace state from ${all[name].state} to ${state}`),
    ),
  setConfig: (_, name, config) =>
    change("change a keyspace in PD", () =>
      Effect.succeed({ ...Object.assign(all[name], { config: { ...all[name].config, ...config } }) }),
    ),
  setRate: (_, { name }, rate) =>
    change("set a rate in PD", () => Effect.succeed(void Object.assign(all[name], { rate }))),
  consumptionOf: (_, name) => Effect.sync(() => all[name].consumed ?? 0),
  removeGroup: (_, name) => change("remove a group in PD", () => Effect.succeed(void delete all[name].rate)),
})

const tidb = (all, state, client) => ({
  activate: (_, pod, keyspace) =>
    change("activate a pod", () =>
      Effect.gen(function* () {
        const found = yield* Effect.orDie((yield* client).live.get(Pod, pod.metadata))
        if (!found || state.silent.includes(pod.metadata.name)) return yield* unreachable
        const bound = state.started.find(([name]) => name === found.metadata.uid)?.[1]
        if (bound && bound !== keyspace) return yield* Effect.die("a used pod was offered to another tenant")
        if (all[keyspace]?.state !== "ENABLED") return false
        if (!bound) state.started.push([found.metadata.uid, keyspace])
        return true
      }),
    ),
  loadOf: (_, { metadata }) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const { busy = 0, lingers, ...load } = all[metadata.labels[labels.keyspace]]?.load ?? {}
      const isEmpty = metadata.labels[labels.state] === "draining" && !lingers
      const report = {
        connections: 0,
        cpuSeconds: (busy * now) / 1000,
        queries: 0,
        ...load,
        ...(isEmpty && { connections: 0 }),
      }
      return state.silent.includes(metadata.name) ? unreachable : Effect.succeed(report)
    }),
  setUpRoot: (_, { metadata }, { keyspace, user, password }) =>
    change("set up root", () => {
      if (metadata.labels[labels.keyspace] !== keyspace) return Effect.die("root was set up in another tenant's pod")
      all[keyspace].root = { user, password: Redacted.value(password) }
      return Effect.succeed(true)
    }),
})

export const layer = Layer.mergeAll(
  MemoryPorts.layer,
  Metrics.layer,
  Planes.layer,
  Layer.effect(Pd, Effect.map(keyspaces, pd)),
  Layer.scoped(
    Tidb,
    Effect.gen(function* () {
      return tidb(yield* keyspaces, yield* mood, Effect.provide(plane, yield* Effect.context()))
    }),
  ),
)

const meets = ({ metadata }, { key, operator, values }) =>
  values.includes(key === "metadata.name" ? metadata.name : metadata.labels[key]) === (operator === "In")

/** Goes by affinity alone. Without any node, a pod runs nowhere. */
const schedule = (pod, { full, huge }) =>
  Effect.gen(function* () {
    const [kube, { nodeAffinity }] = [yield* Kube, pod.spec.affinity]
    const nodes = yield* kube.list(Node)
    if (nodes.length === 0 || pod.spec.nodeName) return pod
    const [{ matchFields = [], matchExpressions = [] } = {}] =
      nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? []
    const fitting = nodes.filter(
      (node) =>
        !node.spec.unschedulable &&
        !full.includes(node.metadata.name) &&
        pod.spec.containers[0].resources.limits.memory !== huge &&
        node.status.conditions[0].status === "True" &&
        [...matchFields, ...matchExpressions].every((term) => meets(node, term)),
    )
    const preferred = nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution.flatMap(({ preference }) =>
      fitting.filter((node) => meets(node, preference.matchFields[0])),
    )
    const [node] = [...preferred, ...fitting]
    return node && (yield* kube.patch(Pod, pod, { spec: { nodeName: node.metadata.name } }))
  })

const runPod = (state) => (given) =>
  Effect.gen(function* () {
    if (given.status || given.metadata.labels?.["app.kubernetes.io/component"] !== "tenant-tidb") return
    const pod = yield* schedule(given, state)
    if (!pod) return
    const [{ args, resources }] = pod.spec.containers
    const lastTransitionTime = new Date(yield* Clock.currentTimeMillis).toISOString()
    const isFailing = (args.includes("--standby") && !state.hasStandbyMode) || resources.limits.memory === state.poison
    const conditions = ["Ready", "ContainersReady"].map((type) => ({
      type,
      status: isFailing ? "False" : "True",
      lastTransitionTime,
    }))
    yield* (yield* Kube).patchStatus(Pod, pod, {
      phase: isFailing ? "Failed" : "Running",
      podIP: "192.0.2.1",
      conditions,
    })
  })

const isTenants = ({ metadata }) => metadata.labels?.["app.kubernetes.io/component"] === "tenant-job"

const unlessGone = Effect.catchIf(isNotFound, () => Effect.void)

const runJob = (state) => (job, run) =>
  Effect.gen(function* () {
    const [kube, { metadata, spec }] = [yield* Kube, job]
    if (job.status?.conditions) return
    const ref = { namespace: metadata.namespace, name: `${metadata.name}-pod` }
    const log =
      state.jobs === "well"
        ? '["restore table completed"]\ntidb lightning exit successfully\n'
        : "AccessDenied for the-secret-key\n"
    const draft = {
      ...spec.template.metadata,
      ...ref,
      annotations: { [logAnnotation]: log },
      ownerReferences: [Kind.controllerReference(Job, job)],
    }
    const pod = (yield* kube.get(Pod, ref)) ?? (yield* kube.create(Pod, { metadata: draft, spec: spec.template.spec }))
    if (state.jobs === "never")
      return yield* Effect.zipRight(
        pod.status ? Effect.void : kube.patchStatus(Pod, pod, { phase: "Running" }),
        run.recheck("1 minute"),
      )
    const exitCode = state.jobs === "well" ? 0 : 1
    const terminated = { exitCode, message: exitCode ? log : undefined }
    yield* kube.patchStatus(Pod, pod, {
      phase: exitCode ? "Failed" : "Succeeded",
      containerStatuses: [{ state: { terminated } }],
    })
    yield* kube.patchStatus(Job, job, { conditions: [{ type: exitCode ? "Failed" : "Complete", status: "True" }] })
  })

const runDeployment = (deployment) =>
  Effect.gen(function* () {
    const { metadata, spec, status } = deployment
    if (status && status.observedGeneration === metadata.generation) return
    const counts = { updatedReplicas: spec.replicas, availableReplicas: spec.replicas }
    yield* (yield* Kube).patchStatus(Deployment, deployment, { observedGeneration: metadata.generation, ...counts })
  })

/** How many of each we have made. */
export const launched = World.state("launches", () => ({ Job: 0, Restore: 0 }))

/** A route that opened before root was set up is noted here, whenever that was. */
export const breaches = World.state("breaches", () => [])

const watchRoutes = Effect.gen(function* () {
  const [all, found] = [yield* keyspaces, yield* breaches]
  const reconcile = ({ status: { keyspace } }) =>
    Effect.sync(() => keyspace && !all[keyspace]?.root && found.push("a route to a root without a password"))
  yield* Effect.forkScoped(
    Controller.run([ServerlessCluster, Branch].map((kind) => Controller.plain(kind, { reconcile }))),
  )
})

export const startWorkloads = Effect.gen(function* () {
  const state = yield* mood
  yield* watchRoutes
  const [seen, counts] = [new Set(), yield* launched]
  const count = ({ kind }, { metadata }) =>
    Effect.sync(() => metadata.labels && !seen.has(metadata.uid) && seen.add(metadata.uid) && counts[kind]++)
  const Restore = whole("pingcap.com/v1alpha1", "Restore")
  const all = [
    Controller.plain(Restore, { reconcile: (restore) => count(Restore, restore) }),
    Controller.plain(Pod, { reconcile: (pod) => unlessGone(runPod(state)(pod)) }),
    Controller.plain(Job, {
      reconcile: (job, run) =>
        isTenants(job) ? Effect.zipRight(count(Job, job), unlessGone(runJob(state)(job, run))) : Effect.void,
    }),
    Controller.plain(Deployment, { reconcile: (deployment) => unlessGone(runDeployment(deployment)) }),
  ]
  yield* Effect.forkScoped(Effect.provideService(Controller.run(all), Kube, yield* plane))
})
