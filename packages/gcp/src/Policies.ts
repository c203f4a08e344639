import { type CloudCall, type CloudError, Json } from "@infra/core"
import { Effect, Schedule, Schema } from "effect"
import { hasStatus } from "./Errors.js"
import { decoded, unlessGone } from "./Service.js"
import type { Session } from "./Session.js"

const { Array: List, String: Text, Struct, mutable, optional, optionalWith } = Schema

const Binding = Struct({
  role: Text,
  members: optionalWith(mutable(List(Text)), { default: () => [] }),
  condition: optionalWith(Struct({ title: optional(Text), expression: Text }), { nullable: true }),
})
export type Binding = typeof Binding.Type

/** What is not named here is kept, and sent back: the etag above all. */
const Policy = Struct({ bindings: optionalWith(mutable(List(Binding)), { default: () => [] }) })
type Policy = typeof Policy.Type

/** Something with an IAM policy. */
export interface Holder {
  readonly read: Effect.Effect<unknown, CloudError>
  readonly write: (policy: Policy & { readonly version: number }) => CloudCall<unknown>
}

/** With a lower one, conditions are neither shown nor kept. */
const version = 3
const options = { requestedPolicyVersion: version }

export const ofProject = ({ projects, project }: Session): Holder => {
  const resource = `projects/${project}`
  return {
    read: projects.read(
      "projects.getIamPolicy",
      async (client, call) => (await client.getIamPolicy({ resource, options }, call))[0],
    ),
    write: (policy) =>
      projects.change("projects.setIamPolicy", (client, call) => client.setIamPolicy({ resource, policy }, call)),
  }
}

export const ofServiceAccount = ({ iam }: Session, resource: string): Holder => ({
  read: iam.read(
    "serviceAccounts.getIamPolicy",
    async ({ projects }, call) =>
      (await projects.serviceAccounts.getIamPolicy({ resource, "options.requestedPolicyVersion": version }, call)).data,
  ),
  write: (policy) =>
    iam.change("serviceAccounts.setIamPolicy", ({ projects }, call) =>
      projects.serviceAccounts.setIamPolicy({ resource, requestBody: { policy } }, call),
    ),
})

export const ofBucket = ({ storage }: Session, name: string): Holder => ({
  read: storage.read("buckets.getIamPolicy", async (client) => (await client.bucket(name).iam.getPolicy(options))[0]),
  write: (policy) => storage.change("buckets.setIamPolicy", (client) => client.bucket(name).iam.setPolicy(policy)),
})

/** The Storage SDK does not know managed folders. */
export const ofFolder = ({ rest: { storage } }: Session, path: string): Holder => ({
  read: storage.read("managedFolders.getIamPolicy", (send) =>
    send("GET", `${path}/iam?optionsRequestedPolicyVersion=${version}`),
  ),
  write: (policy) => storage.change("managedFolders.setIamPolicy", (send) => send("PUT", `${path}/iam`, policy)),
})

/** The KMS SDK asks for a policy with a POST, and Google serves it for a GET. */
export const ofKey = ({ rest: { cloudkms } }: Session, key: string): Holder => ({
  read: cloudkms.read("cryptoKeys.getIamPolicy", (send) =>
    send("GET", `${key}:getIamPolicy?options.requestedPolicyVersion=${version}`),
  ),
  write: (policy) =>
    cloudkms.change("cryptoKeys.setIamPolicy", (send) => send("POST", `${key}:setIamPolicy`, { policy })),
})

/** Undefined if the holder does not exist. */
export const bindingsOf = ({ read }: Holder): Effect.Effect<ReadonlyArray<Binding> | undefined, CloudError> =>
  Effect.map(unlessGone(decoded(Policy)(read)), (policy) => policy?.bindings)

/**
 * The only way in which a policy is changed. It is replaced whole, so the write carries the etag that was read, and
 * after somebody else's write it starts again from the read. Nothing is written if nothing would change.
 */
export const edit = (
  { read, write }: Holder,
  change: (bindings: ReadonlyArray<Binding>) => ReadonlyArray<Binding>,
): CloudCall<void> =>
  Effect.gen(function* () {
    const policy = yield* decoded(Policy)(read)
    const bindings = [...change(policy.bindings)]
    if (!Json.equals(bindings, policy.bindings)) yield* write({ ...policy, version, bindings })
  }).pipe(
    Effect.retry({
      while: (error) => hasStatus(error, [409, 412]),
      schedule: Schedule.jittered(Schedule.exponential("100 millis")),
      times: 3,
    }),
  )

/** When an account is deleted, its bindings stay, under a name that a new account of the same email does not answer to. */
const isDeleted = (listed: string, member: string): boolean => listed.startsWith(`deleted:${member}?uid=`)

export const mentions = ({ members }: Binding, member: string): boolean =>
  members.some((listed) => listed === member || isDeleted(listed, member))

/** The bindings without this member, living or deleted. */
export const without = (bindings: ReadonlyArray<Binding>, member: string): ReadonlyArray<Binding> =>
  bindings.flatMap((binding) => {
    const members = binding.members.filter((listed) => listed !== member && !isDeleted(listed, member))
    return members.length > 0 ? { ...binding, members } : []
  })

const isPlain = (binding: Binding, role: string) => binding.role === role && !binding.condition

/** Whether the member has this role, without a condition, and appears nowhere else. */
export const hasOnly = (bindings: ReadonlyArray<Binding>, member: string, role: string): boolean => {
  const [first, ...more] = bindings.filter((binding) => mentions(binding, member))
  return (
    first !== undefined &&
    more.length === 0 &&
    isPlain(first, role) &&
    !first.members.some((listed) => isDeleted(listed, member))
  )
}

/** The bindings, changed so that `hasOnly` holds. */
export const withOnly = (bindings: ReadonlyArray<Binding>, member: string, role: string): ReadonlyArray<Binding> => {
  if (hasOnly(bindings, member, role)) return bindings
  const others = without(bindings, member)
  const shared = others.find((binding) => isPlain(binding, role))
  return [...others.filter((binding) => binding !== shared), { role, members: [...(shared?.members ?? []), member] }]
}
