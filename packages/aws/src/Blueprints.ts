import { type Blueprint, type CloudAccount, type CloudResource, Json } from "@infra/core"
import { Duration, Effect } from "effect"
import { federation } from "./Dialect.js"
import { inventoryOf } from "./inventory/Inventory.js"
import { accountTrust, bucketAccess, federatedTrust, folderAccess, loanAccess, roleAccess } from "./Policies.js"
import { peeringOf } from "./peering/Peering.js"
import { quotasOf } from "./quotas/Limits.js"
import * as AccessKeys from "./resources/AccessKeys.js"
import * as Bucket from "./resources/Bucket.js"
import * as Consumers from "./resources/Consumers.js"
import * as DhcpOptions from "./resources/DhcpOptions.js"
import * as DnsRecord from "./resources/DnsRecord.js"
import * as DnsZone from "./resources/DnsZone.js"
import * as EndpointService from "./resources/EndpointService.js"
import * as Files from "./resources/Files.js"
import * as IdentityProvider from "./resources/IdentityProvider.js"
import * as InternetGateway from "./resources/InternetGateway.js"
import * as KeyGrant from "./resources/KeyGrant.js"
import * as LoadBalancer from "./resources/LoadBalancer.js"
import * as Loan from "./resources/Loan.js"
import * as Role from "./resources/Role.js"
import * as User from "./resources/User.js"
import * as VolumeKey from "./resources/VolumeKey.js"
import * as Volumes from "./resources/Volumes.js"
import * as Vpc from "./resources/Vpc.js"
import { iamArn, type Session } from "./Session.js"

const backupRole = (session: Session): Role.RoleSpec => ({
  purpose: "backup-role",
  // The external id differs by tenant, so that naming another tenant's role gets nobody into it.
  trust: ({ installation, namespace }) => accountTrust(iamArn(session, "root"), Json.digest([installation, namespace])),
  grants: (idOf) => bucketAccess(session.partition, idOf(Bucket.purpose)),
})

/** A blueprint of one resource, whose result is its id or something made of that. */
const only = (resource: CloudResource, resultOf = (id: string) => id): Blueprint<{ readonly id: string }> => ({
  resources: [resource],
  result: (idOf) => ({ id: resultOf(idOf(resource.purpose)) }),
})

export const blueprintsOf = (session: Session): CloudAccount => ({
  ...inventoryOf(session),
  principal: session.principal,
  network: ({ region, cidr }) => ({
    resources: [
      DhcpOptions.make(session, region),
      Vpc.make(session, region, cidr),
      InternetGateway.make(session, region),
    ],
    result: (idOf) => ({ id: idOf(Vpc.purpose) }),
  }),
  backupStore: ({ region }) => {
    const role = backupRole(session)
    return {
      resources: [Bucket.make(session, region), Role.make(session, role)],
      result: (idOf) => ({ bucket: idOf(Bucket.purpose), identity: Role.arnOf(session, idOf(role.purpose)) }),
    }
  },
  filesOf: ({ region, bucket }) =>
    Files.of(session.s3(region), { Bucket: bucket, ExpectedBucketOwner: session.accountId }),
  lending: (loan) => ({ resources: Loan.onBucket(session, loan), result: () => undefined }),
  borrowing: (loan) => ({
    resources: [Loan.onIdentity(session, loan.identity, loanAccess(session.partition, loan))],
    result: () => undefined,
  }),
  roleLoan: ({ identity, role, externalId }) => ({
    resources: [Loan.onIdentity(session, identity, roleAccess(role, externalId))],
    result: () => undefined,
  }),
  grantDelay: Duration.min(session.consistencyWindow, "30 seconds"),
  privateZone: (spec) => only(DnsZone.make(session, spec)),
  dnsRecord: (spec) => only(DnsRecord.make(session, spec)),
  // In the run that replaces the provider of an earlier issuer, the id on record is still the old one.
  identityProvider: ({ issuer }) =>
    only(IdentityProvider.make(session, issuer), () => IdentityProvider.arnOf(session, issuer)),
  federatedIdentity: ({ issuer, subjects, ...folder }) => {
    const trust = () => federatedTrust(IdentityProvider.arnOf(session, issuer), subjects)
    const role = Role.make(session, { purpose: "role", trust, grants: () => folderAccess(session.partition, folder) })
    return only(role, (name) => Role.arnOf(session, name))
  },
  federation,
  keyedIdentity: (folder) =>
    only(User.make(session, folderAccess(session.partition, folder)), (name) => User.arnOf(session, name)),
  keysOf: (user) => AccessKeys.of(session, user),
  volumeKey: (spec) => {
    const grant = KeyGrant.make(session, spec)
    if (spec.key) return only(grant)
    return {
      resources: [VolumeKey.make(session, spec.region), grant],
      result: (idOf) => ({ id: idOf(VolumeKey.purpose) }),
    }
  },
  missingVolumes: ({ region, ids }) => Volumes.missing(session, region, ids),
  findLoadBalancer: (query) => LoadBalancer.find(session, query),
  loadBalancerRemains: (spec) => ({ resources: [LoadBalancer.remains(session, spec)], result: () => undefined }),
  privateLink: (spec) => only(EndpointService.make(session, spec)),
  consumersOf: ({ region, id }) => Consumers.of(session, region, id),
  peering: (side) => peeringOf(session, side),
  quotas: (regions) => Effect.succeed(quotasOf(session, regions)),
})
