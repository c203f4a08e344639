import { Effect } from "effect"
import { isSameSize, machineFor } from "../../api/Machines.js"
import { amount, formatBytes, formatCores } from "../../api/Quantity.js"
import * as Rules from "../../api/rules/index.js"
import * as Toml from "../../api/Toml.js"
import { isOlder, normalize } from "../../api/Version.js"
import { isDrafted } from "../../kube/Draft.js"
import { apiPort } from "../../ports/Changefeeds.js"
import type { Pool } from "../../ports/DataPlane.js"
import { Waiting } from "../../runtime/Outcome.js"
import { refuse } from "../Conventions.js"
import { DisruptionBudget, OwnConfigMap, Service } from "../cluster/Kinds.js"
import { configOf } from "../cluster/Scene.js"
import { ensureGuest } from "../cluster/secrets/Guest.js"
import { editionOf } from "../cluster/secrets/Tls.js"
import { shapeOf, type Task } from "../jobs/Target.js"
import { Deployment, metadataOf, nameOf, podLabelsOf } from "./Layout.js"
import { type Design, deploymentOf, hostsOf, poolOf, type Size, sizeOf } from "./Render.js"
import type { Scene } from "./Scene.js"
import { openShelf } from "./Shelf.js"

export const findDeployment = ({ owner, source }: Scene): Task<Deployment | undefined> =>
  source.plane.get(Deployment, metadataOf(owner, source.namespace))

/** Gives the edition of the CA. */
const ensureCertificate = ({ owner, source, run }: Scene) => {
  const guest = { name: nameOf(owner), hosts: hostsOf(owner, source.namespace) }
  return Effect.map(ensureGuest(source, metadataOf(owner, source.namespace, "tls"), guest, run), editionOf)
}

/** A new machine type replaces every node, so an edit of the ProviderType alone must never cause one. */
const sizeFor = ({ ticdc: { spec }, source }: Scene, running: Size | undefined): Size => ({
  cpu: formatCores(amount(spec.cpu)),
  memory: formatBytes(amount(spec.memory)),
  machineType: isSameSize(spec, running) ? running?.machineType : machineFor(source.site.type, spec)?.name,
})

/** TiCDC must know the TiKV that it reads from, so it goes first. The Cluster waits for that in `awaitCaptures`. */
const releaseFor = ({ ticdc, source }: Scene) =>
  Effect.gen(function* () {
    const { spec, status } = source.cluster
    const shape = yield* shapeOf(source)
    // It does not go back when the Cluster's own upgrade is put off, as when a window closes.
    const hasBegun = status.step === "Upgrade" || ticdc.status.version === normalize(spec.version)
    const isRising = hasBegun && isOlder(shape.version, spec.version)
    const version = isRising ? normalize(spec.version) : shape.version
    const { images, settings } = yield* configOf(source, version)
    return { version, image: `${images.ticdc}:${version}`, config: Toml.render(settings.ticdc) }
  })

const ensureFittings = (scene: Scene, { config }: Design) =>
  Effect.gen(function* () {
    const { owner, source } = scene
    const metadata = metadataOf(owner, source.namespace)
    const ports = [{ name: "api", protocol: "TCP", port: apiPort, targetPort: apiPort }]
    const selector = podLabelsOf(owner)
    yield* openShelf(scene)
    yield* source.plane.apply(OwnConfigMap, { metadata, data: { "ticdc.toml": config } })
    yield* source.plane.apply(Service, { metadata, spec: { type: "ClusterIP", selector, ports } })
    yield* source.plane.apply(DisruptionBudget, {
      metadata,
      spec: { maxUnavailable: 1, selector: { matchLabels: selector } },
    })
  })

const awaitRollout = ({ run }: Scene, deployment: Deployment) =>
  Effect.gen(function* () {
    if (isDrafted(deployment)) return
    const { metadata, spec, status = {} } = deployment
    const { observedGeneration = 0, replicas = 0, updatedReplicas = 0, readyReplicas = 0, conditions = [] } = status
    yield* run.report({ readyReplicas })
    const isCurrent = observedGeneration >= (metadata.generation ?? 0)
    if (isCurrent && [replicas, updatedReplicas, readyReplicas].every((count) => count === spec.replicas)) return
    const trouble = conditions.find(({ type, status }) =>
      type === "ReplicaFailure" ? status === "True" : type === "Progressing" && status === "False",
    )
    const why = trouble?.message ? `: ${trouble.message.slice(0, 400)}` : ""
    const message = `Waiting for the nodes: ${readyReplicas} ready, ${isCurrent ? updatedReplicas : 0} up to date, ${spec.replicas} wanted${why}`
    return yield* new Waiting({ reason: "Converging", message })
  })

/** Machines come before `rollOut` and go after it. The status says that they are changing, for whoever runs next. */
const withMachines = ({ owner, source, run }: Scene, pool: Pool | undefined, rollOut: Task) =>
  Effect.gen(function* () {
    const { site, dataPlane } = source
    const pools = pool ? [pool] : []
    const machines = pool ? `${pool.nodes} ${pool.machineType}` : "none"
    const isChanging = run.status().machines !== machines
    if (isChanging) yield* run.save({ machines: undefined })
    if (pool) yield* dataPlane.setPools(site, owner, pools, "grow")
    if (isChanging) yield* dataPlane.awaitPools(site, pools)
    yield* rollOut
    if (isChanging) yield* dataPlane.setPools(site, owner, pools, "exact")
    yield* run.report({ machines })
  })

/** Succeeds when every node is ready, and as the spec and the Cluster's version say. */
export const ensureNodes = (scene: Scene): Task =>
  Effect.gen(function* () {
    const { ticdc, owner, source, run } = scene
    const running = sizeOf(yield* findDeployment(scene))
    yield* refuse(Rules.ticdc.checkFit(ticdc, source.site.type, running))
    const { version, ...release } = yield* releaseFor(scene)
    yield* run.save({ instanceId: owner.instanceId, dataPlaneNamespace: source.namespace })
    const design = {
      ...release,
      owner,
      namespace: source.namespace,
      replicas: ticdc.spec.replicas,
      size: sizeFor(scene, running),
      authority: yield* ensureCertificate(scene),
    }
    yield* ensureFittings(scene, design)
    const applied = source.plane.apply(Deployment, deploymentOf(design))
    yield* withMachines(
      scene,
      poolOf(design),
      Effect.flatMap(applied, (deployment) => awaitRollout(scene, deployment)),
    )
    yield* run.report({ version })
  })

/** Stops every node, and frees its machine. */
export const stopNodes = (scene: Scene): Task =>
  Effect.gen(function* () {
    const { source, run } = scene
    if (!run.status().dataPlaneNamespace && !(yield* findDeployment(scene))) return
    yield* run.report({ version: undefined })
    const scaleIn = Effect.gen(function* () {
      const found = yield* findDeployment(scene)
      if (!found) return
      const patch = { spec: { replicas: 0 } }
      yield* awaitRollout(
        scene,
        found.spec.replicas === 0 ? found : yield* source.plane.patch(Deployment, found, patch),
      )
    })
    yield* withMachines(scene, undefined, scaleIn)
  })
