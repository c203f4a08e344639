import { Clock, Effect, Redacted } from "effect"
import type { CloudDriver } from "../../ports/Cloud.js"
import type { CloudAccount } from "../../ports/CloudAccount.js"
import { CloudError, type CloudResource, type Found, type IdOf } from "../../ports/CloudResource.js"
import { sideEffect } from "../Process.js"
import type { Simulation } from "../Simulation.js"
import { simulationOf, World } from "../World.js"

/** A resource of the stand-in cloud. A test may change it, as somebody with a console could. */
export interface MemoryResource {
  readonly purpose: string
  /** The owner tag. */
  tag: string | undefined
  /** The ids that it depends on, and which can't be deleted before it. */
  uses: ReadonlyArray<string>
  /** Whether it has its settings, which take a second call. */
  configured: boolean
  holdsFiles?: boolean
}

/** Every live resource of the stand-in cloud, by id. */
export const resources: Effect.Effect<Map<string, MemoryResource>, never, World> = World.state(
  "the cloud",
  () => new Map(),
)

const failures = {
  replyLost: new CloudError({ kind: "Unavailable", message: "the connection was cut" }),
  throttled: new CloudError({ kind: "Throttled", message: "too many requests" }),
}

const visibilityMillis = 2_000
const shownAt = new WeakMap<MemoryResource, number>()

interface Traits {
  readonly purpose: string
  readonly wanted: unknown
  readonly uses?: string
  readonly uniqueName?: boolean
  readonly holdsData?: boolean
}

const resourceOf = (simulation: Simulation, all: Map<string, MemoryResource>, traits: Traits): CloudResource => {
  const { purpose, wanted, uniqueName = false, holdsData = false } = traits
  const usesOf = (idOf: IdOf) => (traits.uses ? [idOf(traits.uses)] : [])
  const change = <A>(label: string, make: () => A | CloudError) =>
    sideEffect(
      `${label} in the cloud`,
      Effect.suspend(() => {
        const result = make()
        return result instanceof CloudError ? result : Effect.succeed(result)
      }),
      failures,
    )

  const found = (id: string, resource: MemoryResource): Found => ({
    id,
    tag: resource.tag,
    updates: (idOf) => {
      const uses = usesOf(idOf)
      const apply = change(`configure ${id}`, () => Object.assign(resource, { configured: true, uses }))
      return Effect.succeed(
        resource.configured && `${resource.uses}` === `${uses}` ? [] : [{ description: "configure it", apply }],
      )
    },
    delete: change(`delete ${id}`, () => {
      const user = [...all].find(([, { uses }]) => uses.includes(id))
      if (user) return new CloudError({ kind: "InUse", message: `${id} is in use by ${user[0]}` })
      return resource.holdsFiles
        ? new CloudError({ kind: "NotEmpty", message: `${id} holds files` })
        : void all.delete(id)
    }),
  })

  return {
    purpose,
    noun: purpose,
    wanted,
    uniqueName,
    holdsData,
    consistencyWindow: "1 minute",
    // It ignores filters, as some emulators do, so that it is the protocol that has to compare tags.
    observe: (claim) =>
      Effect.map(Clock.currentTimeMillis, (now) =>
        [...all]
          .filter(
            ([id, other]) =>
              (uniqueName ? id === claim.name : other.purpose === purpose) && (shownAt.get(other) ?? 0) <= now,
          )
          .map(([id, other]) => found(id, other)),
      ),
    create: ({ name, tag }) =>
      change(`create ${name}`, () => {
        if (uniqueName && all.has(name)) return new CloudError({ kind: "Unsettled", message: `${name} exists already` })
        let id = name
        for (let copy = 2; all.has(id); copy++) id = `${name}-${copy}`
        const resource = { purpose, tag, uses: [], configured: false }
        all.set(id, resource)
        shownAt.set(resource, Math.max(simulation.now() + visibilityMillis, simulation.staleUntil))
        return id
      }),
  }
}

/**
 * A stand-in for any cloud. A new resource takes two seconds to show, a network has no name that would stop a duplicate,
 * and what is in use can't be deleted. An Account's Secret with a key `denied` has credentials that do not work.
 */
export const driver = (name: string): Effect.Effect<CloudDriver, never, World> =>
  Effect.zipWith(simulationOf, resources, (simulation, all) => {
    const make = (traits: Traits) => resourceOf(simulation, all, traits)
    const account: CloudAccount = {
      network: ({ cidr }) => ({
        resources: [
          make({ purpose: "network", wanted: cidr }),
          make({ purpose: "gateway", wanted: {}, uses: "network" }),
        ],
        result: (idOf) => ({ id: idOf("network") }),
      }),
      backupStore: () => ({
        resources: [
          make({ purpose: "bucket", wanted: {}, uniqueName: true, holdsData: true }),
          make({ purpose: "identity", wanted: {}, uniqueName: true }),
        ],
        result: (idOf) => ({ bucket: idOf("bucket"), identity: idOf("identity") }),
      }),
    }
    const denied = new CloudError({ kind: "Denied", message: "the credentials are not valid" })
    return {
      name,
      privateLoadBalancer: {},
      open: ({ secret }) => (secret && "denied" in Redacted.value(secret) ? denied : Effect.succeed(account)),
    }
  })
