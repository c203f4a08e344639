import { Context, Effect, Layer, type Redacted, type Scope } from "effect"
import type { Network } from "../api/Network.js"
import type { Provider } from "../api/Provider.js"
import type { ProviderType } from "../api/ProviderType.js"
import type { KubeError } from "../kube/Errors.js"
import type { Kube, KubeClient } from "../kube/Kube.js"
import type { StringMap } from "../kube/Meta.js"
import { Stalled, type Waiting } from "../runtime/Outcome.js"
import type { Owner } from "./Owner.js"

/** A Network, with all that says where and how it is built. */
export interface Site {
  readonly owner: Owner
  readonly network: Network
  readonly provider: Provider
  readonly type: ProviderType
}

/** Machines of one type, spread over the Network's zones, that run only pods which tolerate their taint. */
export interface Pool {
  /** At most 15 characters. A pool's machine type never changes: another type is another pool. */
  readonly name: string
  readonly machineType: string
  /** How many pods it is for, one to a machine. */
  readonly nodes: number
  readonly labels: StringMap
  readonly taint: { readonly key: string; readonly value: string }
}

/** `Kube` is the control plane, where a driver finds the Secrets that a Provider names. */
export type DataPlaneCall<A> = Effect.Effect<A, Waiting | Stalled | KubeError, Kube>

/** A data plane whose API server and machines can be stopped, with all its data kept. */
export interface Sleep {
  /** `Busy` is awake, but in the middle of something. Undefined when there is no cluster, or it is being removed. */
  readonly stateOf: (
    site: Site,
  ) => DataPlaneCall<"Awake" | "Busy" | "Hibernating" | "Hibernated" | "Waking" | undefined>
  /** Why it would refuse to hibernate, if that is known. */
  readonly refusalOf: (site: Site) => DataPlaneCall<string | undefined>
  /** Gives true when it is asleep, and false if it refuses. `refusalOf` then says why. */
  readonly hibernate: (site: Site) => DataPlaneCall<boolean>
  /** Succeeds when its API server is back and healthy, by a live read. */
  readonly wake: (site: Site) => DataPlaneCall<void>
}

/** One way of giving a Network a Kubernetes cluster. What is slow fails with `Waiting`, and wakes the caller later. */
export interface DataPlaneDriver {
  /** As in `ProviderType.spec.dataPlane`. */
  readonly name: string
  /** Fails if the Provider's settings for this data plane can't be used. */
  readonly verify: (provider: Provider, type: ProviderType) => DataPlaneCall<void>
  /** Fails if the Network could never get its cluster. It is asked before anything is built. */
  readonly admit: (site: Site) => DataPlaneCall<void>
  /** Succeeds when the cluster exists in the given cloud network, and either can be used or is asleep. */
  readonly ensure: (site: Site, networkId: string) => DataPlaneCall<NonNullable<Network["status"]["dataPlane"]>>
  /** For a plan: what `ensure` will give once the cluster is up, if that is still to be built. */
  readonly foresee?: ((site: Site) => DataPlaneCall<Network["status"]["dataPlane"]>) | undefined
  /** Starts the changes that a cluster needs, such as a new zone or version. It does nothing while there is none. */
  readonly update?: ((site: Site) => DataPlaneCall<void>) | undefined
  /** What is being done to the cluster, or has failed. */
  readonly operationOf?: ((site: Site) => DataPlaneCall<Network["status"]["operation"]>) | undefined
  readonly sleep?: Sleep | undefined
  /** The issuer that `ensure` would give, found without building anything. */
  readonly issuerOf: (site: Site) => DataPlaneCall<string | undefined>
  /** Who the cluster's volume driver is to the cloud: its credentials, or its name if we don't have those. */
  readonly volumeDriver: (
    offer: Pick<Site, "provider" | "type">,
  ) => DataPlaneCall<{ readonly secret: Redacted.Redacted<StringMap> } | { readonly principal: string | undefined }>
  /**
   * Succeeds when a read has shown the cluster, and all that was made for it, gone. While that is going well, it is
   * `Waiting` with the reason `Removing`, which the abandon annotation does not cut short.
   */
  readonly remove: (site: Site) => DataPlaneCall<void>
  /** False only when it is certain that the cluster holds nothing of ours: it never came up, or is gone or going. */
  readonly mayHoldWorkloads: (site: Site) => DataPlaneCall<boolean>
  /** A client with a cache. `Tunnel.open` reaches a Service through it. */
  readonly connect: (site: Site) => DataPlaneCall<KubeClient>
  /** Closes that client, and leaves the cluster alone. For a process that only visits, and so never calls `remove`. */
  readonly disconnect?: ((site: Site) => Effect.Effect<void>) | undefined
  /** Where its API server is, for a system that is to reach it with credentials of its own. `ca` is PEM. */
  readonly addressOf: (site: Site) => DataPlaneCall<{ readonly server: string; readonly ca?: string | undefined }>
  /**
   * Sets the pools of one owner, and leaves other owners' alone. With `grow`, no pool is shrunk or removed, since
   * pods may still be running on it.
   */
  readonly setPools: (
    site: Site,
    owner: Owner,
    pools: ReadonlyArray<Pool>,
    mode: "grow" | "exact",
  ) => DataPlaneCall<void>
  /** Succeeds when each of these pools has its machines, ready for pods. */
  readonly awaitPools: (site: Site, pools: ReadonlyArray<Pool>) => DataPlaneCall<void>
}

interface DataPlanePort {
  readonly of: (type: ProviderType) => Effect.Effect<DataPlaneDriver, Stalled>
}

/** The data planes that this process can use. */
export class DataPlane extends Context.Tag("@infra/core/DataPlane")<DataPlane, DataPlanePort>() {
  static layer<E = never, R = never>(
    drivers: ReadonlyArray<Effect.Effect<DataPlaneDriver, E, R>>,
  ): Layer.Layer<DataPlane, E, Exclude<R, Scope.Scope>> {
    const port = (all: ReadonlyArray<DataPlaneDriver>): DataPlanePort => ({
      of: ({ spec }) => {
        const found = all.find(({ name }) => name === spec.dataPlane)
        const message = `This control plane is not configured for the data plane "${spec.dataPlane}"`
        return found ? Effect.succeed(found) : new Stalled({ reason: "UnsupportedDataPlane", message })
      },
    })
    return Layer.scoped(DataPlane, Effect.map(Effect.all(drivers), port))
  }
}
