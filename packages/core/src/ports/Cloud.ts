import { Context, type Duration, Effect, Layer, type Redacted, type Scope } from "effect"
import type { StringMap } from "../kube/Meta.js"
import { Stalled } from "../runtime/Outcome.js"
import type { CloudAccount, CloudDialect } from "./CloudAccount.js"
import type { CloudError } from "./CloudResource.js"
import type { Provision as Protocol, ProvisionError } from "./Provision.js"
import * as Provision from "./Provision.js"

/** How to act in one account. */
export interface CloudAccess {
  readonly cloud: string
  readonly accountId: string
  /** The entries of the Account's Secret. Without one, the process's own credentials are used. */
  readonly secret?: Redacted.Redacted<StringMap> | undefined
  readonly assumeRole?: { readonly role: string; readonly externalId?: string | undefined } | undefined
}

/** One cloud. */
export interface CloudDriver {
  /** As in `Account.spec.cloud`. */
  readonly name: string
  /** Fails unless the credentials work and belong to that very account. It is called often, so it should cache. */
  readonly open: (access: CloudAccess) => Effect.Effect<CloudAccount, CloudError>
  readonly dialect: CloudDialect
}

interface CloudPort extends Protocol {
  readonly driver: (name: string) => Effect.Effect<CloudDriver, Stalled>
  readonly open: (access: CloudAccess) => Effect.Effect<CloudAccount, ProvisionError>
  readonly driftInterval: Duration.DurationInput
}

/** The clouds that this process can use, and the protocol for their resources. */
export class Cloud extends Context.Tag("@infra/core/Cloud")<Cloud, CloudPort>() {
  static layer<E = never, R = never>(
    drivers: ReadonlyArray<Effect.Effect<CloudDriver, E, R>>,
    options: {
      /** How often resources are compared with the cloud, give or take a fifth. Default: 10 minutes. */
      readonly driftInterval?: Duration.DurationInput | undefined
    } = {},
  ): Layer.Layer<Cloud, E, Exclude<R, Scope.Scope>> {
    const { driftInterval = "10 minutes" } = options
    const port = (all: ReadonlyArray<CloudDriver>): CloudPort => {
      const driver: CloudPort["driver"] = (name) => {
        const found = all.find((candidate) => candidate.name === name)
        const message = `This control plane has no support for the cloud "${name}"`
        return found ? Effect.succeed(found) : new Stalled({ reason: "UnsupportedCloud", message })
      }
      const open: CloudPort["open"] = (access) =>
        Effect.flatMap(driver(access.cloud), (found) => Effect.mapError(found.open(access), Provision.explain))
      return { ...Provision.make(driftInterval), driver, open, driftInterval }
    }
    return Layer.scoped(Cloud, Effect.map(Effect.all(drivers), port))
  }
}
