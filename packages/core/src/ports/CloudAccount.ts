import type { Duration, Effect, Redacted } from "effect"
import type { JsonObject } from "../kube/Json.js"
import type { StringMap } from "../kube/Meta.js"
import type { CloudInventory } from "./CloudInventory.js"
import type { CloudPeering, PeerSide } from "./CloudPeering.js"
import type { CloudQuota } from "./CloudQuota.js"
import type { Blueprint, CloudCall, CloudError, Operation } from "./CloudResource.js"

interface InRegion {
  readonly region: string
}

interface HasId {
  readonly id: string
}

/** The part of a Network's bucket that belongs to one Cluster. */
export interface Folder {
  readonly bucket: string
  /** With no slash at either end. */
  readonly prefix: string
}

/** The files in one bucket. A bucket that does not exist has none. */
export interface Files {
  readonly has: (name: string) => CloudCall<boolean>
  /** Writes a small file whole. It fails if the bucket does not exist. */
  readonly put: (name: string, content: Uint8Array) => CloudCall<void>
  /**
   * Lists one batch of what lies in a folder, old versions and unfinished uploads included, and gives the call that
   * deletes that batch. Undefined when nothing is left.
   */
  readonly removalIn: (prefix: string) => CloudCall<CloudCall<void> | undefined>
}

/** Access to folders of one bucket, for a `federatedIdentity` or a `keyedIdentity` in any account of the same cloud. */
export interface Loan extends InRegion {
  readonly bucket: string
  readonly folders: ReadonlyArray<{ readonly prefix: string; readonly writable: boolean }>
  readonly identity: string
}

export interface RoleLoan {
  readonly identity: string
  readonly role: string
  readonly externalId: string
}

/** What a data plane's cloud controller made for a LoadBalancer Service. */
export interface LoadBalancer {
  readonly id: string
  /** A host name, or an IPv4 address. */
  readonly address: string
  /** Whether it can be reached from outside its network. */
  readonly public: boolean
  /** The ports that it listens on. */
  readonly ports: ReadonlyArray<number>
}

/** One consumer's endpoint. Those that were deleted, or have failed or expired, are not listed. */
export interface PrivateLinkConnection {
  readonly id: string
  readonly account: string
  readonly state: "Pending" | "Accepted" | "Rejected"
  /** Why it is pending although it has been accepted. Accepting it again would not help. */
  readonly hindrance?: string | undefined
}

type Answered = CloudCall<void> | CloudCall<Operation | undefined>

/** The consumers' side of an endpoint service that exists. */
export interface PrivateLinkConsumers {
  readonly describe: CloudCall<{
    /** What a consumer creates an endpoint for. */
    readonly serviceName: string
    /** Where it is offered, by ids that mean the same in every account. */
    readonly zones: ReadonlyArray<string>
    readonly connections: ReadonlyArray<PrivateLinkConnection>
  }>
  readonly accept: (connectionId: string) => Answered
  readonly reject: (connectionId: string) => Answered
  /** Where the cloud accepts allowed accounts by itself: stops that for all but these. */
  readonly narrow?: ((allowedAccounts: ReadonlyArray<string>) => Answered) | undefined
}

/** The keys of an identity that signs in with one. The cloud shows a key's secret only when it is made. */
export interface IdentityKeys {
  readonly list: CloudCall<ReadonlyArray<{ readonly id: string; readonly active: boolean }>>
  /** Gives the entries of a Secret in the form that TiDB Operator reads. */
  readonly create: CloudCall<{ readonly id: string; readonly secret: Redacted.Redacted<StringMap> }>
  /** It succeeds when the key is gone already. */
  readonly revoke: (id: string) => CloudCall<void>
}

/** What makes the cloud's SDKs in a pod exchange its token for an identity. */
export interface Federation {
  /** Whom the token must be addressed to. */
  readonly audience: string
  readonly variables: StringMap
  /** What must lie beside the token, by name. */
  readonly files?: StringMap | undefined
}

/**
 * What can be built in one account. A blueprint is also used to remove what it built, when its inputs may be unknown:
 * so `observe` and `delete` may rely on the claim and the recorded id, and only on `region`, `zone`, `name`, `issuer`,
 * `key` and a whole `Loan`.
 */
export interface CloudAccount extends CloudInventory {
  /** Who the credentials are, in the form that `volumeKey` takes as its `user`. Not needed with a `volumeAgent`. */
  readonly principal?: string | undefined
  /** The `user` of every `volumeKey`, where the cloud uses keys in its own name rather than the volume driver's. */
  readonly volumeAgent?: string | undefined
  /** A private network that a data plane can be put in. */
  readonly network: (spec: InRegion & { readonly cidr: string }) => Blueprint<HasId>
  /** A private, encrypted bucket, and an identity that can use nothing else. */
  readonly backupStore: (spec: InRegion) => Blueprint<{ readonly bucket: string; readonly identity: string }>
  readonly filesOf: (spec: InRegion & { readonly bucket: string }) => Files
  /** The part of a loan that lies in the bucket's account. It is its owner's alone, even beside an equal one. */
  readonly lending: (loan: Loan) => Blueprint<void>
  /** The part that lies in the identity's account. */
  readonly borrowing: (loan: Loan) => Blueprint<void>
  /** Lets one of this account's identities assume a customer's role, with that external id only. Not every cloud can. */
  readonly roleLoan?: ((spec: RoleLoan) => Blueprint<void>) | undefined
  /** How long new access takes to apply everywhere. */
  readonly grantDelay: Duration.DurationInput
  /** A DNS zone that resolves within one network. `name` is its domain, without a final dot. */
  readonly privateZone: (spec: InRegion & { readonly networkId: string; readonly name: string }) => Blueprint<HasId>
  /** A full `name` in the zone with the id `zone`, which leads to `target`, a load balancer's address. */
  readonly dnsRecord: (spec: {
    readonly zone: string
    readonly name: string
    readonly target: string
  }) => Blueprint<HasId>
  /** Makes the cloud believe the service-account tokens of the data plane with this issuer URL. */
  readonly identityProvider: (spec: { readonly issuer: string }) => Blueprint<HasId>
  /** An identity that reaches one folder, and that only these subjects of that issuer can take on. */
  readonly federatedIdentity: (
    spec: Folder & { readonly issuer: string; readonly subjects: ReadonlyArray<string> },
  ) => Blueprint<HasId>
  /** How a pod takes on a `federatedIdentity`, with its token at `tokenFile`. */
  readonly federation: (
    spec: InRegion & { readonly identity: string; readonly issuer: string; readonly tokenFile: string },
  ) => Federation
  /** An identity for a data plane without an issuer: it signs in with a key. Removing it revokes its keys. */
  readonly keyedIdentity: (spec: Folder) => Blueprint<HasId>
  readonly keysOf: (keyedIdentity: string) => IdentityKeys
  /**
   * A key that `user` may make encrypted volumes with: the customer's `key`, or else a new one. The id is the key's.
   * One of ours is not deleted while a volume or a snapshot needs it.
   */
  readonly volumeKey: (
    spec: InRegion & { readonly user: string; readonly key?: string | undefined },
  ) => Blueprint<HasId>
  /** Those of these volumes that do not exist. */
  readonly missingVolumes: (
    spec: InRegion & { readonly ids: ReadonlyArray<string> },
  ) => CloudCall<ReadonlyArray<string>>
  readonly findLoadBalancer: (
    spec: InRegion & { readonly service: { readonly namespace: string; readonly name: string; readonly uid: string } },
  ) => CloudCall<LoadBalancer | undefined>
  /** What a cloud controller has left of these Services' load balancers. It can only be removed. */
  readonly loadBalancerRemains: (
    spec: InRegion & { readonly namespace: string; readonly services: ReadonlyArray<string> },
  ) => Blueprint<unknown>
  /** An endpoint service before a load balancer. Only these accounts can connect. It is the blueprint's last resource. */
  readonly privateLink: (
    spec: InRegion & {
      readonly loadBalancer: string
      readonly allowedAccounts: ReadonlyArray<string>
      /** Where the load balancer is. It is not needed for a removal. */
      readonly network?: (HasId & { readonly cidr: string }) | undefined
    },
  ) => Blueprint<HasId>
  readonly consumersOf: (privateLink: InRegion & HasId) => PrivateLinkConsumers
  /** This account's part in a peering. */
  readonly peering: (side: PeerSide) => CloudPeering
  /** The limits that growth in these regions can run into. Their reads share calls, so ask anew for fresh figures. */
  readonly quotas?: ((regions: ReadonlyArray<string>) => Effect.Effect<ReadonlyArray<CloudQuota>>) | undefined
}

/** What Kubernetes objects must say to get things done in one cloud. */
export interface CloudDialect {
  /** The annotations of a LoadBalancer Service. */
  readonly loadBalancer: (reach: "private" | "public") => StringMap
  /** The quota or the denial that a cloud controller's complaint is about, if it is about one. */
  readonly refusalIn: (complaint: string) => CloudError | undefined
  /** Wildcards that match the host names of a region's load balancers. */
  readonly loadBalancerNames: (region: string) => ReadonlyArray<string>
  /** The StorageClass for a name that a ProviderType offers, if that is one of the cloud's volume types. */
  readonly storageClass: (name: string) => { readonly provisioner: string; readonly parameters: StringMap } | undefined
  /** The first TiDB release that can use a `federatedIdentity`. An older one gets a key. */
  readonly federationSince?: string | undefined
  /** How TiDB's tools spell the cloud's object storage in a URI. */
  readonly storageScheme: "s3" | "gs"
  /** The fields by which TiDB Operator's Backup and Restore name a folder. */
  readonly storageBlock: (spec: InRegion & Folder & { readonly accountId: string }) => JsonObject
  /** The parameters of a StorageClass whose volumes are encrypted with this key. */
  readonly encryptedVolumes: (key: string) => StringMap
}
