// The client-node peer: its informers and its generated API, with the work queue that it leaves to its users.

import { createServer } from "node:http"
import { isDeepStrictEqual } from "node:util"
import * as k8s from "@kubernetes/client-node"
import { flags } from "../../controller/Flags.js"
import { queueOf } from "./Queue.js"

interface Parent extends k8s.KubernetesObject {
  readonly metadata: k8s.V1ObjectMeta & { readonly name: string; readonly uid: string }
  readonly spec: { readonly image: string; readonly replicas: number; readonly message: string }
  readonly status?: { readonly observedGeneration?: number; readonly conditions?: ReadonlyArray<k8s.V1Condition> }
}

const finalizer = "bench.example.com/parent"
const { namespace } = flags
const resource = { group: "bench.example.com", version: "v1", plural: "parents", namespace }

const config = new k8s.KubeConfig()
config.loadFromFile(flags.kubeconfig)
const core = config.makeApiClient(k8s.CoreV1Api)
const custom = config.makeApiClient(k8s.CustomObjectsApi)
const parents = k8s.makeInformer<Parent>(config, `/apis/bench.example.com/v1/namespaces/${namespace}/parents`, () =>
  custom.listNamespacedCustomObject(resource),
)
const configMaps = k8s.makeInformer(config, `/api/v1/namespaces/${namespace}/configmaps`, () =>
  core.listNamespacedConfigMap({ namespace }),
)

const setFinalizers = (parent: Parent, finalizers: ReadonlyArray<string>): Promise<Parent> => {
  const body = { ...parent, metadata: { ...parent.metadata, finalizers } }
  return custom.replaceNamespacedCustomObject({ ...resource, name: parent.metadata.name, body })
}

const publish = async ({ metadata: { name, uid }, spec }: Parent) => {
  const data = { image: spec.image, replicas: `${spec.replicas}`, message: spec.message }
  const owner = { apiVersion: "bench.example.com/v1", kind: "Parent", name, uid }
  const metadata = { name, ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }] }
  const current = configMaps.get(name, namespace)
  if (!current) await core.createNamespacedConfigMap({ namespace, body: { metadata, data } })
  else if (!isDeepStrictEqual(current.data, data)) {
    await core.replaceNamespacedConfigMap({ namespace, name, body: { ...current, data } })
  }
}

const report = async (parent: Parent) => {
  const { name, generation: observedGeneration } = parent.metadata
  if (parent.status?.observedGeneration === observedGeneration) return
  const lastTransitionTime = parent.status?.conditions?.[0]?.lastTransitionTime ?? new Date()
  const ready = { type: "Ready", status: "True", reason: "Ready", message: "Up to date", lastTransitionTime }
  const status = { configMap: name, observedGeneration, conditions: [{ ...ready, observedGeneration }] }
  await custom.replaceNamespacedCustomObjectStatus({ ...resource, name, body: { ...parent, status } })
}

let reconciles = 0

const reconcile = async (name: string) => {
  reconciles++
  const parent = parents.get(name, namespace)
  if (!parent) return
  const { finalizers = [], deletionTimestamp } = parent.metadata
  const others = finalizers.filter((other) => other !== finalizer)
  const held = others.length < finalizers.length
  if (!deletionTimestamp) {
    const current = held ? parent : await setFinalizers(parent, [...others, finalizer])
    await publish(current)
    await report(current)
  } else if (held) {
    if (configMaps.get(name, namespace)) await core.deleteNamespacedConfigMap({ namespace, name })
    await setFinalizers(parent, others)
  }
}

const enqueue = queueOf(flags.workers, reconcile)
const generations = new Map<string, number | undefined>()
parents.on("change", ({ metadata: { name, generation } }: Parent) => {
  if (generations.get(name) !== generation) enqueue(name)
  generations.set(name, generation)
})
parents.on("delete", ({ metadata }) => generations.delete(metadata.name))
configMaps.on("change", ({ metadata }: k8s.V1ConfigMap) => {
  for (const owner of metadata?.ownerReferences ?? []) if (owner.kind === "Parent") enqueue(owner.name)
})

createServer((_, response) => response.end(`controller_runtime_reconcile_total ${reconciles}\n`)).listen(flags.metrics)
for (const informer of [configMaps, parents]) {
  informer.on("error", () => setTimeout(() => informer.start(), 1000))
  await informer.start()
}
