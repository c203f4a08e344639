import { createHash } from "node:crypto"
import { Array as Arrays, Schema } from "effect"
import { opaque } from "../Api.js"
import { aborted, invalid } from "../Refusal.js"
import { newEtag } from "../Values.js"

const Text = Schema.optional(Schema.String)

const Binding = Schema.Struct({
  role: Schema.String,
  members: Schema.optional(Schema.Array(Schema.String)),
  condition: Schema.optional(Schema.Struct({ title: Text, description: Text, expression: Text, location: Text })),
})
type Binding = typeof Binding.Type

export const Policy = Schema.Struct({
  version: Schema.optional(Schema.Int),
  etag: Text,
  bindings: Schema.optional(Schema.Array(Binding)),
  ...opaque("auditConfigs"),
})
export type Policy = typeof Policy.Type

export const SetRequest = Schema.Struct({ policy: Policy, updateMask: Text })

export const GetRequest = Schema.Struct({
  options: Schema.optional(Schema.Struct({ requestedPolicyVersion: Schema.optional(Schema.Int) })),
})

const untouched: Policy = { version: 1, etag: "ACAB" }

const memberForm =
  /^(allUsers|allAuthenticatedUsers|(user|group|serviceAccount|domain|project(Owner|Editor|Viewer)):\S+|principal(Set)?:\/\/\S+|deleted:\w+:\S+\?uid=\d+)$/

const keyOf = ({ role, condition }: Binding) =>
  JSON.stringify([role, condition?.title, condition?.description, condition?.expression])

/** Google joins bindings with the same role and condition, sorts their members, and drops the empty ones. */
const normalised = (bindings: ReadonlyArray<Binding>): ReadonlyArray<Binding> =>
  Object.values(Arrays.groupBy(bindings, keyOf))
    .map((group) => ({ ...group[0], members: [...new Set(group.flatMap(({ members = [] }) => members))].sort() }))
    .filter(({ members }) => members.length > 0)

const checkBinding = ({ role, condition, members = [] }: Binding) => {
  if (!/^((projects|organizations)\/[^/]+\/)?roles\/[\w.]+$/.test(role) || role.includes("_withcond_")) {
    throw invalid(`Role ${role} is not supported for this resource.`)
  }
  if (condition && !(condition.title && condition.expression))
    throw invalid("A condition needs a title and an expression.")
  if (condition && /^roles\/(owner|editor|viewer)$/.test(role)) throw invalid("Conditions can't be set on basic roles.")
  for (const member of members) {
    if (!memberForm.test(member)) throw invalid(`The member ${member} is of an unknown type.`)
    if (members.some((other) => other.startsWith(`deleted:${member}?`))) {
      throw invalid(`The binding of ${role} holds both ${member} and a deleted account of that name.`)
    }
  }
}

const checkLimits = (bindings: ReadonlyArray<Binding>) => {
  const grants = bindings.flatMap(({ role, members = [] }) => members.map((member) => `${role} to ${member}`))
  if (grants.length > 1500) throw invalid("The number of members in the policy is larger than the maximum of 1500.")
  const repeated = Object.values(Arrays.groupBy(grants, (grant) => grant)).find(({ length }) => length > 20)
  if (repeated) throw invalid(`More than 20 bindings grant ${repeated[0]}.`)
}

/** A reader of version 1 sees a conditional binding without its condition, under a role that does not exist. */
const downgraded = ({ condition, ...binding }: Binding): Binding => {
  if (!condition) return binding
  const hash = createHash("sha256").update(JSON.stringify(condition)).digest("hex").slice(0, 20)
  return { ...binding, role: `${binding.role}_withcond_${hash}` }
}

/** The allow policies of all resources, by the resource's name. */
export class Policies {
  private readonly policies = new Map<string, Policy>()

  constructor(
    /** Throws for a member that does not exist, or not yet. */
    private readonly checkMember: (member: string, now: number) => void,
  ) {}

  get(resource: string, version: string | number | null | undefined): Policy {
    if (![0, 1, 3].includes(Number(version ?? 0))) throw invalid(`Invalid requested policy version: ${version}.`)
    const policy = this.policies.get(resource) ?? untouched
    return Number(version) === 3 ? policy : { ...policy, version: 1, bindings: policy.bindings?.map(downgraded) }
  }

  /** Replaces the policy whole. Without an etag it does so blindly. */
  set(resource: string, { policy, updateMask }: typeof SetRequest.Type, now: number): Policy {
    const old = this.get(resource, 3)
    if (policy.etag && !Buffer.from(policy.etag, "base64").equals(Buffer.from(old.etag ?? "", "base64"))) {
      throw aborted("There were concurrent policy changes. Please retry the whole read-modify-write.")
    }
    const bindings = normalised(policy.bindings ?? [])
    const needsThree = bindings.some(({ condition }) => condition) || (policy.etag && old.version === 3)
    if (needsThree && policy.version !== 3) throw invalid("A policy with conditions must be written with version 3.")
    bindings.forEach(checkBinding)
    checkLimits(bindings)
    const known = new Set(old.bindings?.flatMap(({ members = [] }) => members))
    for (const member of bindings.flatMap(({ members = [] }) => members)) {
      if (!known.has(member)) this.checkMember(member, now)
    }
    const { auditConfigs } = /audit_?configs/i.test(updateMask ?? "") ? policy : old
    return this.put(resource, bindings, auditConfigs)
  }

  forget(resource: string): void {
    this.policies.delete(resource)
  }

  /** A deleted account's grants stay behind in every policy, under another name. */
  bury(email: string, uniqueId: string): void {
    const member = `serviceAccount:${email}`
    const rename = (each: string) => (each === member ? `deleted:${member}?uid=${uniqueId}` : each)
    for (const [resource, { bindings = [], auditConfigs }] of this.policies) {
      if (!bindings.some(({ members }) => members?.includes(member))) continue
      const renamed = bindings.map((binding) => ({ ...binding, members: binding.members?.map(rename) }))
      this.put(resource, renamed, auditConfigs)
    }
  }

  /** Conditions are not evaluated. */
  grantsOn(resource: string): ReadonlyArray<{ readonly role: string; readonly member: string }> {
    const { bindings = [] } = this.get(resource, 3)
    return bindings.flatMap(({ role, members = [] }) => members.map((member) => ({ role, member })))
  }

  private put(resource: string, bindings: ReadonlyArray<Binding>, auditConfigs: unknown): Policy {
    const version = bindings.some(({ condition }) => condition) ? 3 : 1
    const policy = { version, etag: newEtag(), bindings: bindings.length > 0 ? bindings : undefined, auditConfigs }
    this.policies.set(resource, policy)
    return policy
  }
}
