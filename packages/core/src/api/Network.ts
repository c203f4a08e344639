import { Schema } from "effect"
import type * as Kind from "../kube/Kind.js"
import * as Crd from "../runtime/Crd.js"
import * as Field from "../runtime/Field.js"
import { addOnFields } from "./AddOnStatus.js"
import { Operation } from "./DataPlaneStatus.js"
import { Duration } from "./Duration.js"
import { Existing } from "./Existing.js"
import { CidrText, cloudResources, common, instanceId, LabelValue, Name, observability, phaseColumn } from "./Fields.js"
import { KubernetesVersion } from "./Version.js"

/** A Network's range is cut into this many equal shares, one per zone. */
const maxZones = 4

const ShootName = Schema.String.pipe(Schema.maxLength(20), Schema.pattern(/^[a-z][a-z0-9]*(-[a-z0-9]+)*$/))

export const Network = Crd.define({
  ...common,
  kind: "Network",
  description:
    "A project's VPC in one region, with its Kubernetes cluster, backup bucket and DNS zone; or an existing Kubernetes cluster.",
  spec: Schema.Struct({
    provider: Field.required(Field.immutable(Name), "The Provider. Cannot be changed."),
    project: Field.required(LabelValue, "A label for grouping and billing. It grants nothing."),
    region: Field.optional(
      Field.immutable(Name),
      "One of the ProviderType's regions. Required on a cloud. Cannot be changed.",
    ),
    cidr: Field.optional(
      Field.immutable(CidrText),
      "The VPC's private IPv4 range, from /16 to /22. Required on a cloud. Cannot be changed.",
    ),
    zones: Field.optional(
      Schema.Array(Name).pipe(
        Schema.minItems(1),
        Schema.maxItems(maxZones),
        Field.rule(
          "size(self) >= size(oldSelf) && [0, 1, 2, 3].all(i, i >= size(oldSelf) || self[i] == oldSelf[i])",
          "zones can only be added, at the end",
        ),
      ),
      "The zones to spread over. Default: the region's first three. One that is added at the end is used by new Clusters. None can be removed.",
    ),
    hibernation: Field.optional(
      Schema.Struct({
        enabled: Field.withDefault(
          Schema.Boolean,
          true,
          "Whether the Kubernetes cluster sleeps while nothing uses it.",
        ),
        idleAfter: Field.optional(Duration, "How long it must have been idle. Default: the host's setting."),
      }),
      "Stops the Kubernetes cluster while it is idle.",
    ),
    shootName: Field.optional(
      Field.immutable(ShootName),
      "The name of the Gardener Shoot. Default: made from the namespace and name. Cannot be changed.",
    ),
    maxKubernetesVersion: Field.optional(
      KubernetesVersion,
      "Holds the Shoot back at this version when the Provider's is higher. A Shoot is never downgraded.",
    ),
    existing: Field.optional(
      Existing,
      "A Kubernetes cluster of your own, for a ProviderType whose data plane is existing.",
    ),
  }).pipe(
    Field.rule("!has(oldSelf.zones) || has(self.zones)", "zones cannot be removed"),
    Field.rule(
      "has(self.existing) ? !has(self.region) && !has(self.cidr) : has(self.region) && has(self.cidr)",
      "give either region and cidr, or existing",
    ),
    Field.rule("has(self.existing) == has(oldSelf.existing)", "existing cannot be added or removed"),
  ),
  status: Schema.Struct({
    networkId: Field.optional(Schema.String, "The cloud's id for the VPC."),
    backupStore: Field.optional(
      Schema.Struct({
        bucket: Field.required(Schema.String, "The bucket's name."),
        identity: Field.optional(Schema.String, "The cloud identity that may use it; on AWS, a role's ARN."),
      }),
      "Where backups go.",
    ),
    privateZone: Field.optional(
      Schema.Struct({
        id: Field.required(Schema.String, "The cloud's id for it."),
        name: Field.required(Schema.String, "Its domain."),
      }),
      "The DNS zone that resolves within the VPC.",
    ),
    dataPlane: Field.optional(
      Schema.Struct({
        name: Field.required(Schema.String, "The Shoot's name, or an existing cluster's dataPlaneId."),
        kubernetesVersion: Field.required(Schema.String, "Its Kubernetes version."),
        issuer: Field.optional(Schema.String, "The public issuer of its service-account tokens, if it has one."),
      }),
      "The Kubernetes cluster, from when it first became ready.",
    ),
    dataPlaneId: Field.optional(
      Schema.String,
      "The uid of an existing cluster's kube-system namespace. A kubeconfig that leads to another is refused.",
    ),
    operation: Field.optional(Operation, "What the data plane is doing or has failed at. Absent while all is well."),
    idleSince: Field.optional(Field.Timestamp, "Since when nothing has needed the Kubernetes cluster."),
    hibernation: Field.optional(
      Schema.Literal("Hibernating", "Hibernated", "Waking"),
      "Absent while the Kubernetes cluster is awake. Nothing is deployed while it is set.",
    ),
    hibernationBlocked: Field.optional(Schema.String, "Why it stays awake although it is due to hibernate."),
    trustedIssuer: Field.optional(Schema.String, "The token issuer that the cloud was last told to believe."),
    ...addOnFields,
    instanceId,
    observability,
    cloudResources,
  }),
  columns: [
    { name: "Provider", jsonPath: ".spec.provider" },
    { name: "Region", jsonPath: ".spec.region" },
    { name: "CIDR", jsonPath: ".spec.cidr" },
    { name: "VPC", jsonPath: ".status.networkId", priority: 1 },
    { name: "Shoot", jsonPath: ".spec.shootName", priority: 1 },
    phaseColumn,
  ],
})
export interface Network extends Kind.Type<typeof Network> {}
