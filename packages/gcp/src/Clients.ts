import type { DisksClient } from "@google-cloud/compute/build/src/v1/disks_client.js"
import type { FirewallsClient } from "@google-cloud/compute/build/src/v1/firewalls_client.js"
import type { ForwardingRulesClient } from "@google-cloud/compute/build/src/v1/forwarding_rules_client.js"
import type { GlobalOperationsClient } from "@google-cloud/compute/build/src/v1/global_operations_client.js"
import type { NetworksClient } from "@google-cloud/compute/build/src/v1/networks_client.js"
import type { RegionOperationsClient } from "@google-cloud/compute/build/src/v1/region_operations_client.js"
import type { RoutersClient } from "@google-cloud/compute/build/src/v1/routers_client.js"
import type { ServiceAttachmentsClient } from "@google-cloud/compute/build/src/v1/service_attachments_client.js"
import type { SnapshotsClient } from "@google-cloud/compute/build/src/v1/snapshots_client.js"
import type { SubnetworksClient } from "@google-cloud/compute/build/src/v1/subnetworks_client.js"
import type { KeyManagementServiceClient } from "@google-cloud/kms"
import type { ProjectsClient } from "@google-cloud/resource-manager"
import type { Storage } from "@google-cloud/storage"
import type { iam_v1 } from "@googleapis/iam"
import type { StringMap } from "@infra/core"
import { type Options, originOf, timeoutOf } from "./Options.js"
import { timed } from "./Timeout.js"

// A client of Compute takes a fifth of a second to build, so one serves all projects. It holds no credentials: each
// call brings its own.

/** Loads an SDK on first use, and gives what a call with these headers needs. */
export type Connect<Client, Call> = (headers: StringMap) => Promise<readonly [Client, Call]>

/** The last argument of each method of a `@google-cloud` client. */
export interface GaxCall {
  readonly otherArgs: { readonly headers: StringMap }
  readonly retry: null
  /** Lists are read by the `...Async` methods, which warn unless this is off. */
  readonly autoPaginate: false
}

/** The last argument of each method of a `@googleapis` client. */
export interface ApiCall {
  readonly headers: StringMap
}

/** For what no SDK can say. The path starts after the API's version. */
export type Rest = (
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE",
  path: string,
  body?: object,
) => Promise<unknown>

export type RestApi = "cloudkms" | "compute" | "dns" | "storage"

export interface ComputeClients {
  readonly disks: DisksClient
  readonly firewalls: FirewallsClient
  readonly forwardingRules: ForwardingRulesClient
  readonly globalOperations: GlobalOperationsClient
  readonly networks: NetworksClient
  readonly regionOperations: RegionOperationsClient
  readonly routers: RoutersClient
  readonly serviceAttachments: ServiceAttachmentsClient
  readonly snapshots: SnapshotsClient
  readonly subnetworks: SubnetworksClient
}

export interface Clients {
  readonly compute: { readonly [Name in keyof ComputeClients]: Connect<ComputeClients[Name], GaxCall> }
  readonly projects: Connect<ProjectsClient, GaxCall>
  readonly kms: Connect<KeyManagementServiceClient, GaxCall>
  readonly iam: Connect<iam_v1.Iam, ApiCall>
  readonly storage: Connect<Storage, undefined>
  readonly rest: (api: RestApi) => Connect<Rest, undefined>
}

type Config = NonNullable<ConstructorParameters<typeof NetworksClient>[0]>

const once = <A>(load: () => Promise<A>): (() => Promise<A>) => {
  let loaded: Promise<A> | undefined
  return () => {
    loaded ??= load()
    return loaded
  }
}

/** What the SDKs take for their credentials. It sends each request once, and ends it in time, which not all of them do. */
const carrierOf = async (options: Options) => {
  const { PassThroughClient } = await import("google-auth-library")
  return timed(new PassThroughClient(), options)
}

/** Each SDK has its own copy of the auth library, and to the compiler their classes differ. */
const foreign = <A>(authClient: object): A => authClient as A

const storageOf = async (options: Options, headers: StringMap) => {
  const { Storage } = await import("@google-cloud/storage")
  return new Storage({
    apiEndpoint: originOf(options, "storage"),
    // Without a project it would ask the metadata server for one. A create names its own.
    projectId: "unused",
    authClient: foreign({ getRequestHeaders: async () => headers }),
    useAuthWithCustomEndpoint: true,
    retryOptions: { autoRetry: false },
    timeout: timeoutOf(options),
  })
}

export const make = (options: Options): Clients => {
  const carrier = once(() => carrierOf(options))

  const gax = <Client>(api: string, load: () => Promise<new (config: Config) => Client>): Connect<Client, GaxCall> => {
    const client = once(async () => {
      const { hostname, port, protocol } = new URL(originOf(options, api))
      const address = { apiEndpoint: hostname, port: Number(port) || (protocol === "http:" ? 80 : 443) }
      return new (await load())({
        ...address,
        protocol: protocol.slice(0, -1),
        fallback: true,
        authClient: foreign(await carrier()),
      })
    })
    return async (headers) => [
      await client(),
      { otherArgs: { headers: { ...headers } }, retry: null, autoPaginate: false },
    ]
  }

  const iam = once(async () => {
    const { iam_v1 } = await import("@googleapis/iam")
    return new iam_v1.Iam({ auth: foreign(await carrier()), rootUrl: `${originOf(options, "iam")}/` })
  })

  return {
    // The package's own index loads all of its 123 clients, which takes seconds.
    compute: {
      disks: gax(
        "compute",
        async () => (await import("@google-cloud/compute/build/src/v1/disks_client.js")).DisksClient,
      ),
      firewalls: gax(
        "compute",
        async () => (await import("@google-cloud/compute/build/src/v1/firewalls_client.js")).FirewallsClient,
      ),
      forwardingRules: gax(
        "compute",
        async () =>
          (await import("@google-cloud/compute/build/src/v1/forwarding_rules_client.js")).ForwardingRulesClient,
      ),
      globalOperations: gax(
        "compute",
        async () =>
          (await import("@google-cloud/compute/build/src/v1/global_operations_client.js")).GlobalOperationsClient,
      ),
      networks: gax(
        "compute",
        async () => (await import("@google-cloud/compute/build/src/v1/networks_client.js")).NetworksClient,
      ),
      regionOperations: gax(
        "compute",
        async () =>
          (await import("@google-cloud/compute/build/src/v1/region_operations_client.js")).RegionOperationsClient,
      ),
      routers: gax(
        "compute",
        async () => (await import("@google-cloud/compute/build/src/v1/routers_client.js")).RoutersClient,
      ),
      serviceAttachments: gax(
        "compute",
        async () =>
          (await import("@google-cloud/compute/build/src/v1/service_attachments_client.js")).ServiceAttachmentsClient,
      ),
      snapshots: gax(
        "compute",
        async () => (await import("@google-cloud/compute/build/src/v1/snapshots_client.js")).SnapshotsClient,
      ),
      subnetworks: gax(
        "compute",
        async () => (await import("@google-cloud/compute/build/src/v1/subnetworks_client.js")).SubnetworksClient,
      ),
    },
    projects: gax("cloudresourcemanager", async () => (await import("@google-cloud/resource-manager")).ProjectsClient),
    kms: gax("cloudkms", async () => (await import("@google-cloud/kms")).KeyManagementServiceClient),
    iam: async (headers) => [await iam(), { headers }],
    storage: async (headers) => [await storageOf(options, headers), undefined],
    rest: (api) => async (headers) => {
      const client = await carrier()
      const base = `${originOf(options, api)}${api === "cloudkms" ? "" : `/${api}`}/v1`
      const send: Rest = async (method, path, data) =>
        (await client.request({ method, url: `${base}/${path}`, headers, data })).data
      return [send, undefined]
    },
  }
}
