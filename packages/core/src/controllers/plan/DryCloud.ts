import { Effect, Redacted } from "effect"
import { WriteGuard } from "../../kube/Api.js"
import { type Intent, note, notYetKnown } from "../../kube/Rehearsal.js"
import type { Cloud } from "../../ports/Cloud.js"
import type { CloudAccount } from "../../ports/CloudAccount.js"
import type { Blueprint, Claim, CloudCall, CloudResource, Found } from "../../ports/CloudResource.js"
import { refusal } from "./Stage.js"

// The protocol runs as ever, on resources that really look and only pretend to act.

const inCloud = (action: Intent["action"], type: string, name?: string, ...details: Array<string>) =>
  note({ action, place: "cloud", type, name, details })

const on = ({ noun, purpose }: CloudResource, action: Intent["action"], name?: string, ...details: Array<string>) =>
  note({ action, place: "cloud", type: noun, name, purpose, details })

/** What is built on something that does not exist yet does not exist either, and the cloud is not asked. */
const isUnborn = (inputs: unknown): boolean => JSON.stringify(inputs ?? null).includes(notYetKnown)

const onlyLooking = Effect.provideService(WriteGuard, refusal)

/** What has been pretended so far. */
interface Pretence {
  /** By owner tag. */
  readonly created: Set<string>
  /** By owner tag and id. */
  readonly deleted: Set<string>
}

const shown = (pretence: Pretence, resource: CloudResource, claim: Claim, found: Found): Found => ({
  ...found,
  updates: (idOf) =>
    Effect.map(onlyLooking(found.updates(idOf)), (updates) =>
      updates.map(({ description }) => ({ description, apply: on(resource, "change", found.id, description) })),
    ),
  delete: Effect.suspend(() => {
    pretence.deleted.add(`${claim.tag} ${found.id}`)
    return on(
      resource,
      "delete",
      found.id,
      ...(resource.holdsData ? ["it is kept if data is in it, or depends on it"] : []),
    )
  }),
})

const dry = (pretence: Pretence, resource: CloudResource): CloudResource => ({
  ...resource,
  observe: (claim, recordedId) => {
    const { tag } = claim
    if (pretence.created.has(tag)) {
      const undo = Effect.zipRight(
        Effect.sync(() => void pretence.created.delete(tag)),
        on(resource, "delete"),
      )
      return Effect.succeed([{ id: notYetKnown, tag, updates: () => Effect.succeed([]), delete: undo }])
    }
    if (isUnborn([resource.wanted, recordedId])) return Effect.succeed([])
    return Effect.map(onlyLooking(resource.observe(claim, recordedId)), (all) =>
      all.filter(({ id }) => !pretence.deleted.has(`${tag} ${id}`)).map((one) => shown(pretence, resource, claim, one)),
    )
  },
  create: ({ tag }) =>
    Effect.suspend(() => {
      pretence.created.add(tag)
      return Effect.as(on(resource, "create"), notYetKnown)
    }),
})

/** Only the cloud can tell whether this call would change something, and it is stopped before it does. */
const ifDue = (call: CloudCall<unknown>, change: Effect.Effect<void>): CloudCall<void> =>
  Effect.catchTag(Effect.asVoid(onlyLooking(call)), "NotLeader", () => change)

/** For the blueprints whose resources are also looked for outside the protocol. */
const unlessUnborn = <A>(blueprint: Blueprint<A>, inputs: unknown): Blueprint<A> => ({
  ...blueprint,
  resources: blueprint.resources.map((resource) => ({
    ...resource,
    observe: (claim, id) => (isUnborn([inputs, id]) ? Effect.succeed([]) : resource.observe(claim, id)),
  })),
})

/** The calls that go round the protocol. */
const dryAccount = (account: CloudAccount): CloudAccount => ({
  ...account,
  grantDelay: 0,
  backupStore: (spec) => unlessUnborn(account.backupStore(spec), spec),
  filesOf: (spec) =>
    isUnborn(spec)
      ? {
          has: () => Effect.succeed(false),
          put: () => Effect.dieMessage("A plan writes no file"),
          removalIn: () => Effect.succeed(undefined),
        }
      : account.filesOf(spec),
  // Nothing is left over yet: a cloud controller deletes these with their Services, which only the draft has lost.
  loadBalancerRemains: (spec) => {
    const real = account.loadBalancerRemains(spec)
    return { ...real, resources: real.resources.map((resource) => ({ ...resource, noun: "part of a load balancer" })) }
  },
  keysOf: (identity) => ({
    list: isUnborn(identity) ? Effect.succeed([]) : account.keysOf(identity).list,
    create: Effect.as(inCloud("create", "access key"), {
      id: notYetKnown,
      secret: Redacted.make({ key: notYetKnown }),
    }),
    revoke: (id) => inCloud("delete", "access key", id),
  }),
  consumersOf: (link) => {
    const real = isUnborn(link) ? undefined : account.consumersOf(link)
    const narrow = real?.narrow
    const closing = inCloud("change", "endpoint service", link.id, "close it to accounts that are no longer allowed")
    return {
      describe: real?.describe ?? Effect.succeed({ serviceName: notYetKnown, zones: [], connections: [] }),
      accept: (id) => inCloud("change", "consumer's endpoint", id, "accept it"),
      reject: (id) => inCloud("change", "consumer's endpoint", id, "reject it"),
      narrow: narrow && ((allowed) => ifDue(narrow(allowed), closing)),
    }
  },
  peering: (side) => {
    const real = account.peering(side)
    return {
      ...real,
      request: unlessUnborn(real.request, side),
      standing: (id) => (isUnborn(id) ? Effect.succeed({ state: "Active" }) : real.standing(id)),
    }
  },
})

export const make = (cloud: Cloud["Type"]): Cloud["Type"] => {
  const pretence: Pretence = { created: new Set(), deleted: new Set() }
  const dried = <A>(blueprint: Blueprint<A>): Blueprint<A> => ({
    ...blueprint,
    resources: blueprint.resources.map((resource) => dry(pretence, resource)),
  })
  // The protocol checks for leave before each act, and these acts reach no cloud.
  const permitted = Effect.provideService(WriteGuard, { check: Effect.void })
  return {
    ...cloud,
    open: (access) => Effect.map(cloud.open(access), dryAccount),
    ensure: (owner, blueprint, ledger) => permitted(cloud.ensure(owner, dried(blueprint), ledger)),
    remove: (owner, blueprint, ledger) => permitted(cloud.remove(owner, dried(blueprint), ledger)),
    withdraw: (owner, blueprint, ledger) => permitted(cloud.withdraw(owner, dried(blueprint), ledger)),
  }
}
