/** All that differs from one cloud to the next. */

import type { StringMap } from "@infra/core/kube"
import { Data, type Effect, type Either } from "effect"
import type { Denied, Problems } from "../gardener/admission/Problems.js"
import type { Profile, ShootSpec } from "../gardener/Kinds.js"
import type { Claim, Service } from "../kubernetes/Workloads.js"
import type { SandboxError } from "../SandboxError.js"

type Done = Effect.Effect<void, SandboxError>

export interface Disk {
  /** That of its PV. */
  readonly name: string
  readonly claim: Claim
  readonly zone: string
  readonly gib: number
  readonly parameters: StringMap
}

/** What a cluster's CSI driver and cloud controller do outside it. Each action may be repeated. */
export interface Cloud {
  readonly driver: string
  /** The one class that a new cluster has. */
  readonly defaultClass: { readonly name: string; readonly parameters?: StringMap }
  /** Gives the volume's handle. */
  readonly createDisk: (disk: Disk) => Effect.Effect<string, SandboxError>
  readonly growDisk: (handle: string, gib: number) => Done
  readonly deleteDisk: (handle: string) => Done
  readonly ensureBalancer: (service: Service) => Done
  readonly removeBalancer: (service: Service) => Done
  /** What the cloud's own code puts on a Service, beside the finalizer of Kubernetes' service controller. */
  readonly finalizerOf?: (service: Service) => string | undefined
}

/** A failed operation whose cause Gardener knows by one of its error codes. */
export class Coded extends Data.TaggedError("Coded")<{ readonly code: string; readonly message: string }> {}

/** One Shoot's place in a cloud. */
interface Site {
  readonly cloud: Cloud
  /** Checks the network that the Shoot was given, and makes its subnets and the rest there. */
  readonly reconcile: Effect.Effect<void, Coded | SandboxError>
  /** Removes what `reconcile` made. The network stays. */
  readonly destroy: Effect.Effect<void, Coded | SandboxError>
}

interface Tenancy {
  readonly endpoint: string
  readonly technicalId: string
  readonly spec: ShootSpec
  /** The values in the binding's Secret. */
  readonly secret: StringMap
}

/** One of Gardener's provider extensions. */
export interface Extension {
  /** That of its provider configs. */
  readonly apiVersion: string
  /** Whichever version a Shoot asks for, its API server is the one that is installed. */
  readonly profile: Profile
  /** No message quotes a value. */
  readonly secretProblems: (values: StringMap) => Problems
  /** What it writes into `spec.provider`, where the Shoot is silent. */
  readonly defaults: (spec: ShootSpec, isNew: boolean) => object
  /** What is wrong with the content of the provider configs, or with the change to them. */
  readonly problems: (spec: ShootSpec, old: ShootSpec | undefined) => Either.Either<Problems, Denied>
  readonly siteOf: (tenancy: Tenancy) => Either.Either<Site, Denied>
}
