import type { VolumeType } from "@aws-sdk/client-ec2"
import { Kube, type KubeClient, type KubeError, type StringMap } from "@infra/core/kube"
import { Controller } from "@infra/core/runtime"
import { Effect, Record as Records } from "effect"
import * as Sdk from "../aws/Sdk.js"
import * as Finalizers from "../kubernetes/Finalizers.js"
import * as Quantity from "../kubernetes/Quantity.js"
import { Claim, Node, StorageClass, Volume } from "../kubernetes/Workloads.js"
import type { SandboxError } from "../SandboxError.js"

/** Where a Shoot's volumes are made, and whose they are. */
export interface Site {
  readonly target: Sdk.Target
  readonly technicalId: string
}

const driver = "ebs.csi.aws.com"
const finalizer = "external-provisioner.volume.kubernetes.io/finalizer"
const nameTag = "kubernetes.io/created-for/pv/name"
const zoneLabel = "topology.kubernetes.io/zone"
const types: ReadonlyArray<VolumeType> = ["gp3", "io2"]

export const installClasses = (kube: KubeClient): Effect.Effect<void, KubeError> =>
  Effect.forEach(
    types,
    (type, i) =>
      kube.apply(StorageClass, {
        metadata: { name: type, annotations: { "storageclass.kubernetes.io/is-default-class": String(i === 0) } },
        provisioner: driver,
        parameters: { type },
        reclaimPolicy: "Delete",
        volumeBindingMode: "WaitForFirstConsumer",
        allowVolumeExpansion: true,
      }),
    { discard: true },
  )

const gibOf = (storage: string): number => Math.ceil(Quantity.parse(storage) / 2 ** 30)

/** The driver reads a class's parameters without regard to the case of their names. A key implies encryption. */
const settingsOf = (parameters: StringMap = {}) => {
  const { type, encrypted, kmskeyid } = Records.mapKeys(parameters, (name) => name.toLowerCase())
  return {
    VolumeType: types.find((known) => known === type) ?? "gp3",
    Encrypted: encrypted === "true" || Boolean(kmskeyid),
    KmsKeyId: kmskeyid || undefined,
  }
}

const ensureDisk = (
  site: Site,
  claim: Claim,
  disk: { name: string; zone: string; parameters: StringMap | undefined },
) =>
  Sdk.ec2(site.target, async (ec2) => {
    const existing = (await ec2.describeVolumes(Sdk.where(`tag:${nameTag}`, disk.name))).Volumes?.[0]
    const Tags = Sdk.tagList({
      [`kubernetes.io/cluster/${site.technicalId}`]: "owned",
      [nameTag]: disk.name,
      "kubernetes.io/created-for/pvc/name": claim.metadata.name,
      "kubernetes.io/created-for/pvc/namespace": claim.metadata.namespace ?? "",
    })
    const create = () =>
      ec2.createVolume({
        AvailabilityZone: disk.zone,
        Size: gibOf(claim.spec.resources.requests.storage),
        ...settingsOf(disk.parameters),
        Iops: 3000,
        TagSpecifications: [{ ResourceType: "volume", Tags }],
      })
    return (existing ?? (await create())).VolumeId ?? ""
  })

const deleteDisk = (site: Site, { spec }: Volume) =>
  Sdk.ec2(site.target, (ec2) => ec2.deleteVolume({ VolumeId: spec.csi?.volumeHandle })).pipe(
    Sdk.absentOn("InvalidVolume.NotFound"),
  )

const provision = Effect.fnUntraced(function* (site: Site, claim: Claim) {
  const kube = yield* Kube
  const { namespace = "", uid, annotations, deletionTimestamp } = claim.metadata
  const { storageClassName = "", accessModes, resources } = claim.spec
  const name = `pvc-${uid}`
  const storageClass = yield* kube.get(StorageClass, { name: storageClassName })
  // The scheduler names a node once the claim's pod has one, and that decides the zone.
  const node = yield* kube.get(Node, { name: annotations?.["volume.kubernetes.io/selected-node"] ?? "" })
  const zone = node?.metadata.labels?.[zoneLabel]
  if (deletionTimestamp || !zone || storageClass?.provisioner !== driver || (yield* kube.get(Volume, { name }))) return

  const volumeOf = (volumeHandle: string) => ({
    metadata: { name, finalizers: [finalizer], annotations: { "pv.kubernetes.io/provisioned-by": driver } },
    spec: {
      accessModes,
      storageClassName,
      capacity: { storage: `${gibOf(resources.requests.storage)}Gi` },
      persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
      claimRef: { namespace, name: claim.metadata.name, uid },
      csi: { driver, volumeHandle },
      nodeAffinity: {
        required: { nodeSelectorTerms: [{ matchExpressions: [{ key: zoneLabel, operator: "In", values: [zone] }] }] },
      },
    },
  })
  // A disk without its PV would be a leak of the sandbox's own making.
  yield* ensureDisk(site, claim, { name, zone, parameters: storageClass.parameters }).pipe(
    Effect.flatMap((id) => kube.create(Volume, volumeOf(id))),
    Effect.uninterruptible,
  )
})

const expand = Effect.fnUntraced(function* (site: Site, claim: Claim, name: string) {
  const kube = yield* Kube
  const Size = gibOf(claim.spec.resources.requests.storage)
  const current = claim.status?.capacity?.storage
  const volume = current && gibOf(current) < Size ? yield* kube.get(Volume, { name }) : undefined
  if (!volume) return
  const capacity = { storage: `${Size}Gi` }
  yield* Sdk.ec2(site.target, (ec2) => ec2.modifyVolume({ VolumeId: volume.spec.csi?.volumeHandle, Size }))
  yield* kube.patch(Volume, volume, { spec: { capacity } })
  yield* kube.patchStatus(Claim, claim, { capacity })
})

/**
 * Gives each claim a PV and an EBS volume, and grows them with it. Kubernetes itself does the binding, and refuses
 * growth in a class without `allowVolumeExpansion`.
 */
export const provisioner = (site: Site): Controller.Controller<Kube> =>
  Controller.plain(Claim, {
    name: "volume-provisioner",
    backoff: { first: "250 millis", max: "5 seconds" },
    reconcile: (claim, run) => {
      const { volumeName } = claim.spec
      const reason = volumeName ? "VolumeResizeFailed" : "ProvisioningFailed"
      return Effect.tapErrorTag(
        volumeName ? expand(site, claim, volumeName) : provision(site, claim),
        "SandboxError",
        ({ message }) => run.event({ type: "Warning", reason, message }),
      )
    },
  })

const isDisposable = ({ spec }: Volume) =>
  spec.csi?.driver === driver && spec.persistentVolumeReclaimPolicy === "Delete"

/** Deletes a released PV and its EBS volume if its policy says so. With `Retain`, the volume outlives even the PV. */
export const reclaimer = (site: Site): Controller.Controller<Kube> =>
  Controller.plain(Volume, {
    name: "volume-reclaimer",
    reconcile: Effect.fnUntraced(function* (volume) {
      if (volume.status?.phase !== "Released" || !(isDisposable(volume) || volume.metadata.deletionTimestamp)) return
      if (isDisposable(volume)) yield* deleteDisk(site, volume)
      yield* (yield* Kube).delete(Volume, yield* Finalizers.set(Volume, volume, finalizer, false))
    }),
  })

/** What releasing every claim at once does to the cloud. */
export const releaseAll = (kube: KubeClient, site: Site): Effect.Effect<void, KubeError | SandboxError> =>
  Effect.flatMap(kube.live.list(Volume), (volumes) =>
    Effect.forEach(volumes.filter(isDisposable), (volume) => deleteDisk(site, volume), { discard: true }),
  )
