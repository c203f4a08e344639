/** The chart's RBAC rules: what the code declares, sorted by where it has to be granted. */

import { Cluster, ConfigMap, Controllers, Election, type Kind, Namespace, Network, Rbac, Secret } from "@infra/core"
import { Tokens } from "@infra/core/internal"
import { Gardener } from "@infra/gardener"
import { operatorGrant } from "@infra/serverless/internal"
import { Array as Arrays, Record as Records } from "effect"
import * as Admission from "../Admission.js"
import * as SelfManaged from "../certificate/SelfManaged.js"
import { kinds } from "../Kinds.js"
import { type Role, roles } from "../roles/Roles.js"

type Permissions = ReadonlyArray<Rbac.Permission>
type Rules = ReadonlyArray<Rbac.PolicyRule>

/** Resources of one group that take the same verbs share a rule. */
const rulesOf = (permissions: Permissions): Rules =>
  Object.values(Arrays.groupBy(Rbac.rules(permissions), ({ apiGroups, verbs }) => `${apiGroups} ${verbs}`)).map(
    (alike) => ({ ...alike[0], resources: alike.flatMap(({ resources }) => resources) }),
  )

const on =
  (...resources: ReadonlyArray<Kind.Resource>) =>
  ({ group, resource }: Rbac.Permission): boolean =>
    resources.some((one) => one.group === group && one.plural === resource.split("/")[0])

const only = (permissions: Permissions, ...verbs: ReadonlyArray<Rbac.Verb>): Permissions =>
  permissions
    .map((permission) => ({ ...permission, verbs: Arrays.intersection(permission.verbs, verbs) }))
    .filter((permission) => permission.verbs.length > 0)

const reads = (permissions: Permissions) => only(permissions, "get", "list", "watch")

const declared: Permissions = [
  ...kinds.map(Rbac.read),
  ...[...Controllers.all, ...Admission.routes].flatMap(({ permissions }) => permissions),
]

const [tenantKinds, platformKinds] = Arrays.partition(kinds, ({ scope }) => scope === "Cluster")
const [inNamespaces, clusterScoped] = Arrays.partition(declared, on(Namespace, ...platformKinds))
const [namespaced, applications] = Arrays.partition(inNamespaces, ({ group }) => group === "argoproj.io")
const secrets = declared.filter(on(Secret))
const events = declared.filter(({ resource }) => resource === "events")

const readEvents = ["", "events.k8s.io"].map(
  (group): Rbac.Permission => ({ group, resource: "events", verbs: ["get", "list", "watch"] }),
)
const reader = [...[...kinds, Namespace].map(Rbac.read), ...readEvents]

/** What a role touches only in its own namespace. The chart limits the manager's to the gateways' ServiceAccount. */
const isOwn = (role: string) => (role === "config-manager" ? on(Secret, ConfigMap) : on(Tokens.ServiceAccount))

const ofRole = ({ permissions, lead }: Role, name: string) => {
  const [others, own] = Arrays.partition(permissions, isOwn(name))
  const isEverywhere = (one: Rbac.Permission) =>
    on(Namespace, ...platformKinds)(one) || one.resource.endsWith("reviews")
  const [namespaced, clusterScoped] = Arrays.partition(others, isEverywhere)
  return {
    clusterScoped: rulesOf(clusterScoped),
    namespaced: rulesOf(namespaced),
    own: rulesOf(own),
    election: rulesOf(lead ? Election.permissions : []),
    events: rulesOf(others.filter(({ resource }) => resource === "events")),
    // Only these two sign in to Accounts.
    accountSecrets: rulesOf(name === "quota-exporter" || name === "manager" ? [Rbac.allow(Secret, ["get"])] : []),
  }
}

export const operations: Readonly<Record<string, Readonly<Record<string, Rules>>>> = Records.map(roles, ofRole)

export const controlPlane: Readonly<Record<string, Rules | Readonly<Record<string, Rules>>>> = {
  clusterScoped: rulesOf(clusterScoped),
  namespaced: rulesOf(namespaced),
  // A host of one namespace still asks all of them who uses a Provider or a bucket, and which Secrets an Account holds.
  otherNamespaces: rulesOf([Rbac.allow(Network, ["list"]), ...only(secrets, "get", "list")]),
  heldSecrets: rulesOf(only(secrets, "patch")),
  events: rulesOf(events),
  argoCdWatch: rulesOf(reads(applications)),
  argoCd: rulesOf([...applications, ...secrets]),
  election: rulesOf(Election.permissions),
  certificateConfigurations: rulesOf(SelfManaged.permissions.filter((permission) => !on(Secret)(permission))),
  certificateSecret: rulesOf(only(SelfManaged.permissions.filter(on(Secret)), "get", "patch")),
  // RBAC cannot limit a create by name.
  certificateSecretCreation: rulesOf(only(SelfManaged.permissions, "create")),
  users: {
    viewer: rulesOf(tenantKinds.map(Rbac.read)),
    editor: rulesOf(tenantKinds.flatMap((kind) => [Rbac.write(kind), Rbac.allow(kind, ["update"])])),
    reader: rulesOf(reader),
    planner: rulesOf([...reader, ...reads(declared)]),
    "pool-operator": rulesOf([operatorGrant]),
    "proxy-user": rulesOf([Rbac.allow(Cluster, ["get"], "proxy")]),
  },
}

export const garden: Rules = rulesOf(Gardener.permissions)

export const gardenVisitor: Rules = rulesOf(Gardener.visitorPermissions)
