import type { Blueprint, CloudAccount, CloudResource, Folder } from "@infra/core"
import { Duration } from "effect"
import { inventoryOf } from "./inventory/Inventory.js"
import { peeringOf } from "./peering/Peering.js"
import { quotasOf } from "./Quotas.js"
import * as Bucket from "./resources/Bucket.js"
import * as DnsRecord from "./resources/DnsRecord.js"
import * as DnsZone from "./resources/DnsZone.js"
import * as Files from "./resources/Files.js"
import * as Firewall from "./resources/Firewall.js"
import * as IdentityPool from "./resources/IdentityPool.js"
import * as KeyGrant from "./resources/KeyGrant.js"
import * as LoadBalancer from "./resources/LoadBalancer.js"
import * as Loan from "./resources/Loan.js"
import * as NatSubnet from "./resources/NatSubnet.js"
import * as Network from "./resources/Network.js"
import * as Router from "./resources/Router.js"
import * as ServiceAccount from "./resources/ServiceAccount.js"
import * as ServiceAttachment from "./resources/ServiceAttachment.js"
import * as StorageGrant from "./resources/StorageGrant.js"
import * as VolumeKey from "./resources/VolumeKey.js"
import * as Volumes from "./resources/Volumes.js"
import type { Session } from "./Session.js"

/** A blueprint whose result is the id of `main`. */
const around = (main: CloudResource, resources = [main]): Blueprint<{ readonly id: string }> => ({
  resources,
  result: (idOf) => ({ id: idOf(main.purpose) }),
})

/** The data plane opens its nodes only to each other, and not to the rest of the range, where consumers come from. */
const withinNetwork = (session: Session, cidr: string) =>
  Firewall.make(session, {
    purpose: "firewall",
    network: (idOf) => idOf(Network.purpose),
    sourceRanges: [cidr],
    allowed: ["icmp", "tcp", "udp"].map((IPProtocol) => ({ IPProtocol, ports: [] })),
  })

const identity = (session: Session, purpose: string, folder: Folder, users?: ReadonlyArray<string>) => {
  const account = ServiceAccount.make(session, purpose, users)
  return around(account, [account, StorageGrant.onFolder(session, purpose, folder)])
}

export const blueprintsOf = (session: Session): CloudAccount => ({
  ...inventoryOf(session),
  volumeAgent: KeyGrant.agentOf(session),
  network: ({ region, cidr }) => {
    const network = Network.make(session)
    return around(network, [network, Router.make(session, region), withinNetwork(session, cidr)])
  },
  backupStore: ({ region }) => {
    const account = ServiceAccount.make(session, "backup-account")
    return {
      resources: [Bucket.make(session, region), account, StorageGrant.onBucket(session, account.purpose)],
      result: (idOf) => ({ bucket: idOf(Bucket.purpose), identity: idOf(account.purpose) }),
    }
  },
  filesOf: ({ bucket }) => Files.of(session, bucket),
  lending: (loan) => ({ resources: Loan.make(session, loan), result: () => undefined }),
  // A service account needs no leave from its own project to use what another has granted it.
  borrowing: () => ({ resources: [], result: () => undefined }),
  grantDelay: Duration.min(session.consistencyWindow, "2 minutes"),
  privateZone: ({ networkId, name }) => around(DnsZone.make(session, { purpose: "dns-zone", networkId, name })),
  dnsRecord: (spec) => around(DnsRecord.make(session, spec)),
  identityProvider: ({ issuer }) => around(IdentityPool.make(session, issuer)),
  federatedIdentity: ({ issuer, subjects, ...folder }) => {
    const users = subjects.map((subject) => IdentityPool.principalOf(session, issuer, subject))
    return identity(session, "federated-account", folder, users)
  },
  federation: IdentityPool.federationOf(session),
  keyedIdentity: (folder) => identity(session, "keyed-account", folder),
  keysOf: (email) => ServiceAccount.keysOf(session, email),
  volumeKey: (spec) => {
    const grant = KeyGrant.make(session, spec)
    return around(grant, spec.key ? [grant] : [VolumeKey.make(session, spec.region), grant])
  },
  missingVolumes: ({ ids }) => Volumes.missing(session, ids),
  findLoadBalancer: (query) => LoadBalancer.find(session, query),
  loadBalancerRemains: (spec) => ({ resources: LoadBalancer.remains(session, spec), result: () => undefined }),
  privateLink: ({ network = { id: "", cidr: "" }, ...spec }) => {
    const attachment = ServiceAttachment.make(session, spec)
    return around(attachment, [NatSubnet.make(session, spec.region, network), attachment])
  },
  consumersOf: ({ region, id }) => ServiceAttachment.consumersOf(session, region, id),
  peering: (side) => peeringOf(session, side),
  quotas: (regions) => quotasOf(session, regions),
})
