import {
  annotations,
  Cloud,
  CloudError,
  Cluster,
  Database,
  DatabaseError,
  labels,
  Namespace,
  Network,
  Provider,
  Secret,
} from "@infra/core"
import { MemoryPorts, cluster as memoryCluster } from "@infra/core/testing"
import { Effect, Layer, TestClock } from "effect"
import { describe, expect } from "vitest"
import { applyNetwork, examples, reasonOf, withSpec } from "./support/Examples.js"
import * as OnGcp from "./support/OnGcp.js"
import {
  after,
  all,
  applyCluster,
  connection,
  database,
  edit,
  eventsOf,
  everyFeature,
  inCloud,
  kinds,
  metadata,
  named,
  plane,
  ready,
  reason,
  removeObject,
  sent,
  status,
  story,
  tidbCluster,
} from "./support/Running.js"

const meddle = (act) => Effect.map(MemoryPorts.cloudResources, act)
const only = (purpose) => Effect.map(inCloud(purpose), ([entry]) => entry ?? [])
const remove = (purpose) => Effect.flatMap(only(purpose), ([id]) => meddle((cloud) => cloud.delete(id)))
const purposes = meddle((cloud) => [...new Set([...cloud.values()].map(({ purpose }) => purpose))].sort())
const ofNetwork = ["bucket", "dns-zone", "gateway", "identity", "identity-provider", "network", "nodes"]

story("a converged Cluster writes nothing, also after a restart", everyFeature, function* ({ world, program }) {
  const before = yield* world.sideEffects
  yield* after(TestClock.adjust("1 hour"), program.crash)
  expect([yield* reason, yield* world.sideEffects]).toEqual(["Ready", before])
})

const fleet = ["shop", "mail"].flatMap((network) =>
  [{}, everyFeature, { paused: true }].map((spec, i) => ({
    ...withSpec(examples.cluster, { ...spec, network }),
    metadata: { name: `${network}-${i}` },
  })),
)

story(
  "nor does a converged fleet, whose Clusters share Networks",
  (world) =>
    Effect.all([
      applyNetwork(world),
      world.apply(Network, { ...withSpec(examples.network, { cidr: "10.77.0.0/16" }), metadata: { name: "mail" } }),
      ...fleet.map((cluster) => world.apply(Cluster, cluster)),
    ]),
  function* ({ world, program }) {
    for (const cluster of fleet) {
      const { phase } = (yield* world.get(Cluster, cluster.metadata)).status
      expect([yield* reasonOf(world, Cluster, cluster), phase === "Paused"]).toEqual([
        "Ready",
        "paused" in cluster.spec,
      ])
    }
    const before = yield* world.sideEffects
    yield* after(TestClock.adjust("1 hour"), program.crash)
    yield* after(TestClock.adjust("1 hour"))
    expect(yield* world.sideEffects).toEqual(before)
  },
)

story(
  "deletion goes by volumes, DNS, endpoint service, load balancers, key, role and pools",
  everyFeature,
  function* ({ world }) {
    const before = (yield* sent).length
    const { dataPlaneNamespace } = yield* status
    const offered = (yield* all(kinds.StorageClass))
      .map(({ metadata }) => metadata.name)
      .filter((name) => !name.startsWith(dataPlaneNamespace))
    yield* after(world.delete(Cluster, metadata))
    const effects = (yield* sent).slice(before)
    const order = [
      "TidbCluster",
      "PersistentVolumeClaim",
      "dns-record",
      "private-link",
      "Service",
      "volume-key",
      "role",
      "Plane",
    ]
    const places = order.map((what) => effects.findIndex((effect) => new RegExp(`[ -]${what}[ -]`).test(effect)))
    expect(places).toEqual(places.filter((place) => place >= 0).sort((a, b) => a - b))
    const classes = (yield* all(kinds.StorageClass)).map(({ metadata }) => metadata.name)
    expect([yield* purposes, classes]).toEqual([ofNetwork, offered])
  },
)

describe("access", () => {
  const connect = (id, account) =>
    Effect.flatMap(only("private-link"), ([service]) =>
      meddle((cloud) => cloud.set(id, { purpose: "connection", tag: account, configured: true, uses: [service] })),
    )
  const states = Effect.map(status, ({ endpoints }) =>
    endpoints.privateLink.connections.map(({ id, state }) => `${id} ${state}`),
  )

  story("is private by default, and public for as long as it is asked for", {}, function* () {
    const services = Effect.map(all(kinds.Service), (found) =>
      found.map(({ metadata, spec }) => [
        metadata.name,
        spec.loadBalancerSourceRanges,
        spec.ports.map(({ port }) => port),
      ]),
    )
    const closed = [["db-private", ["10.20.0.0/16"], [4000]]]
    expect([yield* services, (yield* status).endpoints.private.dnsName]).toEqual([
      closed,
      "orders.shop.default.tidb.internal",
    ])
    yield* after(edit({ access: { public: { allowedCidrs: ["203.0.113.0/24"] } } }))
    expect(yield* services).toEqual([...closed, ["db-public", ["203.0.113.0/24"], [4000]]])
    yield* after(edit({ access: null }))
    expect([yield* services, (yield* status).endpoints.public, (yield* inCloud("load-balancer")).length]).toEqual([
      closed,
      undefined,
      1,
    ])
  })

  story("connections are accepted, listed, revoked, and never hold up a deletion", everyFeature, function* ({ world }) {
    yield* after(connect("ours", "222222222222"), connect("theirs", "333333333333"))
    expect(yield* states).toEqual(["ours Accepted", "theirs Rejected"])
    yield* after(edit({ access: { privateLink: { allowedAccounts: ["444444444444"] } } }))
    yield* after(connect("new", "444444444444"))
    expect(yield* states).toEqual(["new Accepted", "ours Rejected", "theirs Rejected"])
    yield* after(world.delete(Cluster, metadata))
    expect(yield* purposes).toEqual(ofNetwork)
  })

  const admitted = Effect.map(named(kinds.NetworkPolicy, "clients"), ({ spec }) =>
    spec.ingress[0].from.map(({ ipBlock }) => ipBlock.cidr),
  )

  story("is enforced by NetworkPolicies, which see a public client's own address", everyFeature, function* () {
    const { podSelector, ingress } = (yield* named(kinds.NetworkPolicy, "isolation")).spec
    expect([podSelector, ingress.flatMap(({ from }) => from)]).toEqual([
      {},
      [
        { podSelector: {} },
        { namespaceSelector: {}, podSelector: { matchLabels: { "app.kubernetes.io/name": "tidb-operator" } } },
        { namespaceSelector: { matchLabels: { "cloud.pingcap.com/monitoring": "true" } } },
      ],
    ])
    expect((yield* named(kinds.NetworkPolicy, "clients")).spec.ingress[0].ports).toEqual([
      { protocol: "TCP", port: 4000 },
    ])
    expect([yield* admitted, (yield* named(kinds.Service, "db-public")).spec.externalTrafficPolicy]).toEqual([
      ["10.20.0.0/16", "203.0.113.0/24"],
      "Local",
    ])
  })

  for (const [trouble, cause] of Object.entries({
    "the spec is refused": () => edit({ tikv: { storage: "1Gi" } }),
    "its deletion is refused": (world) =>
      Effect.zip(edit({ deletionProtection: true }), world.delete(Cluster, metadata)),
    "the private Service is stuck": () => removeObject(kinds.Service, "db-private"),
    "the password is lost": (world) =>
      Effect.zip(removeObject(Secret, "db-init"), world.delete(Secret, { name: "orders-connection" })),
  })) {
    story(
      `can be narrowed and closed while ${trouble}`,
      { access: everyFeature.access },
      function* ({ world, program }) {
        yield* after(connect("ours", "222222222222"))
        yield* after(program.crash, cause(world))
        yield* after(
          edit({
            access: {
              public: { allowedCidrs: ["203.0.113.7/32"] },
              privateLink: { allowedAccounts: ["444444444444"] },
            },
          }),
        )
        expect([(yield* status).conditions[1].type, yield* admitted, yield* states]).toEqual([
          "Stalled",
          ["10.20.0.0/16", "203.0.113.7/32"],
          ["ours Rejected"],
        ])
        yield* after(edit({ access: null }))
        expect([yield* admitted, yield* inCloud("private-link"), yield* named(kinds.Service, "db-public")]).toEqual([
          ["10.20.0.0/16"],
          [],
          undefined,
        ])
      },
    )
  }

  const noTunnel = Layer.merge(
    MemoryPorts.layer,
    Layer.succeed(Database, { accepts: () => new DatabaseError({ message: "no tunnel" }) }),
  )
  story(
    "and the nodes can be changed while the database does not answer",
    {},
    function* () {
      yield* after(edit({ passwordRevision: 1, access: { public: everyFeature.access.public }, tidb: { replicas: 3 } }))
      expect([yield* reason, (yield* status).components.tidb.ready, (yield* inCloud("load-balancer")).length]).toEqual([
        "DatabaseError",
        3,
        2,
      ])
    },
    noTunnel,
  )

  story("that the cloud's quota refuses says so", {}, function* () {
    yield* Effect.zipRight(edit({ access: everyFeature.access }), TestClock.adjust("1 second"))
    const { namespace, name, uid } = (yield* named(kinds.Service, "db-public")).metadata
    const complaint = {
      type: "Warning",
      reason: "SyncLoadBalancerFailed",
      note: "over the quota",
      regarding: { kind: "Service", name, uid },
    }
    yield* (yield* plane).create(kinds.Event, { ...complaint, metadata: { namespace, name: "complaint" } })
    yield* Effect.zipRight(edit({ deletionProtection: false }), TestClock.adjust("1 second"))
    expect(yield* ready).toMatchObject({ reason: "CloudQuotaExceeded", message: "over the quota" })
  })

  story(
    "is never widened by a spec that is refused, nor left unguarded",
    { access: everyFeature.access },
    function* () {
      const access = { public: { allowedCidrs: ["0.0.0.0/0"] }, privateLink: { allowedAccounts: ["444444444444"] } }
      const before = yield* admitted
      yield* after(edit({ access, tikv: { storage: "1Gi" } }), connect("new", "444444444444"))
      expect([yield* admitted, (yield* only("connection"))[1].settings]).toEqual([before, undefined])
      yield* after(removeObject(kinds.NetworkPolicy, "clients"), removeObject(kinds.NetworkPolicy, "isolation"))
      expect([yield* admitted, (yield* all(kinds.NetworkPolicy)).length]).toEqual([before, 2])
      yield* after(edit({ access: { public: { allowedCidrs: ["203.0.113.0"] } } }))
      expect([yield* admitted, (yield* inCloud("load-balancer")).length]).toEqual([["10.20.0.0/16"], 2])
    },
  )

  story("is closed while the nodes are stalled", everyFeature, function* () {
    yield* after(remove("volume-key"))
    yield* after(edit({ access: null }))
    expect([yield* reason, yield* inCloud("private-link"), (yield* inCloud("load-balancer")).length]).toEqual([
      "DataLost",
      [],
      1,
    ])
  })
})

describe("behind our back", () => {
  for (const purpose of ["role", "dns-record", "private-link", "key-grant", "load-balancer"]) {
    story(`a ${purpose} that is deleted or edited is repaired, with an Event`, everyFeature, function* ({ world }) {
      const [, before] = structuredClone(yield* only(purpose))
      const spoil = Effect.map(only(purpose), ([, found]) => Object.assign(found, { configured: false }))
      for (const damage of [spoil, remove(purpose)]) {
        const told = yield* world.events
        yield* after(damage, TestClock.adjust("12 minutes"))
        expect([yield* reason, (yield* inCloud(purpose)).map(([, found]) => found)]).toEqual([
          "Ready",
          expect.arrayContaining([before]),
        ])
        expect((yield* world.events).slice(told.length).join()).toMatch(/CloudResource|Repaired/)
      }
    })
  }

  story("a role that lost our tag is neither changed nor deleted", {}, function* ({ world }) {
    const [id, role] = yield* only("role")
    yield* after(Effect.sync(() => Object.assign(role, { tag: "theirs", settings: "theirs" })))
    expect(yield* reason).toBe("ForeignResource")
    yield* after(world.delete(Cluster, metadata))
    expect([yield* reason, yield* only("role")]).toEqual([
      "ForeignResource",
      [id, expect.objectContaining({ settings: "theirs" })],
    ])
  })

  for (const purpose of ["volume-key", "volume"]) {
    story(`a lost ${purpose} is not replaced by an empty one`, everyFeature, function* () {
      const [id] = (yield* inCloud(purpose)).at(-1)
      const before = yield* sent
      yield* after(meddle((cloud) => cloud.delete(id)))
      expect([yield* reason, (yield* ready).message, yield* sent]).toEqual([
        "DataLost",
        expect.stringContaining(id),
        before,
      ])
    })
  }

  story("a port that is added to a Service is taken away", {}, function* () {
    const service = yield* named(kinds.Service, "db-private")
    yield* after(
      (yield* plane).patch(kinds.Service, service, { spec: { ports: [...service.spec.ports, { port: 10080 }] } }),
    )
    expect((yield* named(kinds.Service, "db-private")).spec).toEqual(service.spec)
  })

  story("a deleted Service is made again, unless an endpoint service holds it", everyFeature, function* () {
    yield* after(removeObject(kinds.Service, "db-public"))
    expect([yield* reason, (yield* inCloud("load-balancer")).length]).toEqual(["Ready", 2])
    yield* after(removeObject(kinds.Service, "db-private"))
    yield* after(edit({ passwordRevision: 1 }))
    expect([yield* reason, yield* connection("password")]).toEqual(["EndpointHeld", (yield* database()).password])
    yield* after(edit({ access: { privateLink: null } }))
    expect(yield* reason).toBe("Ready")
  })

  story("a deleted TidbCluster comes back as it ran, not as the spec has come to be", {}, function* () {
    yield* after(edit({ version: "v8.5.7", maintenanceWindow: { days: ["Friday"], start: "00:00", duration: "1h" } }))
    const [{ spec }, volumes] = [yield* tidbCluster, yield* inCloud("volume")]
    yield* after(removeObject(kinds.TidbCluster, "db"))
    expect([(yield* tidbCluster).spec, yield* inCloud("volume"), yield* reason]).toEqual([
      spec,
      volumes,
      "AwaitingWindow",
    ])
    expect(yield* eventsOf("Repaired")).toHaveLength(1)
  })

  story("an edit that would expose the TidbCluster or lose its volumes is undone", {}, function* () {
    const before = yield* tidbCluster
    const spec = { pvReclaimPolicy: "Delete", tidb: { service: { type: "LoadBalancer", exposeStatus: true } } }
    yield* after((yield* plane).patch(kinds.TidbCluster, before, { spec }))
    expect([(yield* tidbCluster).spec, (yield* eventsOf("Repaired")).length]).toEqual([before.spec, 1])
  })

  story("no node is restarted while its claim is being deleted", {}, function* () {
    const claim = yield* named(kinds.Claim, "tikv-db-tikv-2")
    yield* (yield* plane).patch(kinds.Claim, claim, { metadata: { finalizers: ["kubernetes.io/pvc-protection"] } })
    yield* after(removeObject(kinds.Claim, "tikv-db-tikv-2"))
    yield* after(edit({ paused: true }))
    expect([yield* reason, (yield* tidbCluster).spec.suspendAction.suspendStatefulSet]).toEqual(["DataLost", false])
  })

  story("PD can lose one claim, but not most", { paused: true }, function* () {
    yield* after(removeObject(kinds.Claim, "pd-db-pd-0"))
    expect(yield* reason).toBe("Ready")
    yield* after(removeObject(kinds.Claim, "pd-db-pd-1"))
    expect(yield* reason).toBe("DataLost")
  })

  story("PD's members may be replaced one by one, but not all at once", {}, function* () {
    const replace = (...ordinals) =>
      Effect.forEach(ordinals, (i) =>
        Effect.gen(function* () {
          const [client, name] = [yield* plane, `pd-db-pd-${i}`]
          const volume = (yield* all(kinds.Volume)).find(({ spec }) => spec.claimRef.name === name)
          // The stand-in names a volume for its claim, so the retained one is put aside under another name.
          yield* client.create(kinds.Volume, { spec: volume.spec, metadata: { name: `old-${volume.metadata.uid}` } })
          yield* Effect.zip(client.delete(kinds.Volume, volume), removeObject(kinds.Claim, name))
        }),
      )
    yield* Effect.zip(after(replace(1)), after(replace(2)))
    expect(yield* reason).toBe("Ready")
    yield* after(replace(0, 1, 2))
    expect(yield* ready).toMatchObject({ reason: "DataLost", message: expect.stringContaining("started anew") })
  })

  story(
    "a namespace that lost our label holds up the deletion, and keeps its load balancer",
    {},
    function* ({ world }) {
      const label = (value) =>
        Effect.flatMap(Effect.zip(plane, status), ([client, { dataPlaneNamespace }]) =>
          Effect.flatMap(named(Namespace, dataPlaneNamespace), (found) =>
            client.patch(Namespace, found, { metadata: { labels: { [labels.owner]: value } } }),
          ),
        )
      const owner = (yield* tidbCluster).metadata.labels[labels.owner]
      yield* after(label(null), world.delete(Cluster, metadata))
      expect([yield* reason, (yield* inCloud("load-balancer")).length]).toEqual(["ForeignResource", 1])
      yield* after(label(owner))
      expect(yield* purposes).toEqual(ofNetwork)
    },
  )

  story("a load balancer that its Service left behind goes with the Cluster", {}, function* ({ world, program }) {
    const service = yield* named(kinds.Service, "db-private")
    yield* Effect.all([program.crash, (yield* plane).patch(kinds.Service, service, { metadata: { finalizers: [] } })])
    yield* after(removeObject(kinds.Service, "db-private"), world.delete(Cluster, metadata))
    expect(yield* purposes).toEqual(ofNetwork)
  })

  story("a Cluster whose claim was deleted is not resumed on an empty one", { paused: true }, function* () {
    yield* after(removeObject(kinds.Claim, "tikv-db-tikv-1"))
    yield* after(edit({ paused: false }))
    expect([yield* reason, yield* all(kinds.StatefulSet)]).toEqual(["DataLost", []])
  })
})

describe("restored into another control plane, without its status", () => {
  /** Removes the object with no cleanup, and applies it again with only its instance id. */
  const restore = (world, kind, object, meanwhile = Effect.void) =>
    Effect.gen(function* () {
      const { annotations: marks } = (yield* world.get(kind, object.metadata)).metadata
      yield* after(world.patch(kind, object.metadata, { metadata: { annotations: { [annotations.suspend]: "true" } } }))
      yield* after(
        world.patch(kind, object.metadata, { metadata: { finalizers: [] } }),
        world.delete(kind, object.metadata),
        meanwhile,
      )
      yield* world.apply(kind, { ...object, metadata: { ...object.metadata, annotations: marks } })
    })
  const encrypted = { encryption: { enabled: true } }

  story(
    "a Cluster finds all that it had, and closes what it no longer asks for",
    { ...encrypted, access: everyFeature.access },
    function* ({ world }) {
      const [key, password] = [yield* only("volume-key"), yield* connection("password")]
      yield* after(restore(world, Cluster, withSpec(examples.cluster, encrypted)))
      expect([yield* reason, yield* inCloud("volume-key"), yield* connection("password")]).toEqual([
        "Ready",
        [key],
        password,
      ])
      expect([yield* inCloud("private-link"), (yield* inCloud("load-balancer")).length]).toEqual([[], 1])
    },
  )

  for (const [what, lose] of Object.entries({
    key: remove("volume-key"),
    namespace: Effect.flatMap(all(kinds.TidbCluster), ([{ metadata }]) => removeObject(Namespace, metadata.namespace)),
  })) {
    story(`a Cluster whose ${what} is gone is stalled`, encrypted, function* ({ world }) {
      yield* after(restore(world, Cluster, withSpec(examples.cluster, encrypted), lose))
      expect([yield* reason, (yield* inCloud("volume")).length]).toEqual(["DataLost", 6])
    })
  }

  story("a Network that is deleted at once leaves nothing", applyNetwork, function* ({ world }) {
    const { network } = examples
    const { metadata: stored } = yield* world.get(Network, network.metadata)
    yield* restore(world, Network, { ...network, metadata: { ...network.metadata, finalizers: stored.finalizers } })
    yield* after(world.delete(Network, network.metadata))
    expect(yield* purposes).toEqual([])
  })
})

const neverSettles = Cloud.layer([
  Effect.map(MemoryPorts.cloudDriver("aws"), (driver) => {
    const observe = () => new CloudError({ kind: "Unsettled", message: "no such principal" })
    const spoil = (account) => (spec) => {
      const { resources, result } = account.federatedIdentity(spec)
      return { result, resources: resources.map((resource) => ({ ...resource, observe })) }
    }
    return {
      ...driver,
      open: (access) =>
        Effect.map(driver.open(access), (account) => ({ ...account, federatedIdentity: spoil(account) })),
    }
  }),
])

story(
  "a cloud that says 'not yet' for ever is a stall",
  {},
  function* () {
    expect(yield* ready).toMatchObject({ reason: "CloudRefused", message: "no such principal" })
  },
  Layer.mergeAll(MemoryPorts.installation, MemoryPorts.dataPlane, neverSettles),
)

describe("encryption", () => {
  story("puts every volume under the key, which is granted to the volume driver", everyFeature, function* () {
    const { encryptionKey } = yield* status
    expect((yield* inCloud("volume")).map(([, { uses }]) => uses)).toEqual(Array(8).fill([encryptionKey]))
    expect((yield* only("key-grant"))[1].settings).toBe(`${encryptionKey} the volume driver`)
  })

  const keyId = "arn:aws:kms:us-west-2:222222222222:key/theirs"
  story("with the customer's key makes none", { encryption: { enabled: true, keyId } }, function* () {
    expect([yield* reason, yield* inCloud("volume-key"), (yield* only("volume"))[1].uses]).toEqual([
      "Ready",
      [],
      [keyId],
    ])
  })

  story("refuses a key that another tenant uses", { encryption: { enabled: true, keyId } }, function* ({ world }) {
    const [network, cluster] = [
      examples.network,
      withSpec(examples.cluster, { encryption: { enabled: true, keyId } }),
    ].map((object) => ({ ...object, metadata: { ...object.metadata, namespace: "rival" } }))
    yield* after(world.apply(Network, network), world.apply(Cluster, cluster))
    expect([yield* reasonOf(world, Cluster, cluster), (yield* inCloud("key-grant")).length]).toEqual(["InvalidSpec", 1])
  })

  for (const other of [keyId.replace("222222222222", "123456789012"), keyId.replace("west", "east")]) {
    story(`refuses ${other} even without admission`, { encryption: { enabled: true, keyId: other } }, function* () {
      expect([yield* reason, yield* inCloud("key-grant")]).toEqual(["InvalidSpec", []])
    })
  }

  story(
    "keeps the key while volumes that were left behind need it",
    { encryption: { enabled: true } },
    function* ({ world }) {
      const fleet = yield* memoryCluster("the fleet")
      yield* world.patch(Network, examples.network.metadata, {
        metadata: { annotations: { [annotations.suspend]: "true" } },
      })
      yield* after(fleet.delete(kinds.Plane, (yield* fleet.live.list(kinds.Plane))[0]), world.delete(Cluster, metadata))
      expect([yield* world.get(Cluster, metadata), (yield* inCloud("volume-key")).length]).toEqual([undefined, 1])
      expect(yield* eventsOf("CloudResourceRetained")).not.toEqual([])
    },
  )
})

describe("identity", () => {
  story("is bound to the Cluster's own service accounts and prefix", {}, function* () {
    const { dataPlaneNamespace: namespace, storageAccess } = yield* status
    expect(JSON.parse((yield* only("role"))[1].settings)).toMatchObject({
      prefix: namespace,
      subjects: ["tikv", "tidb-backup-manager"].map((name) => `system:serviceaccount:${namespace}:${name}`),
    })
    const { serviceAccount, env, additionalVolumes } = (yield* tidbCluster).spec.tikv
    expect([serviceAccount, env[0].value, additionalVolumes.length]).toEqual(["tikv", storageAccess.identity, 1])
  })

  const withoutIssuer = (world) =>
    Effect.zipRight(
      applyCluster({})(world),
      world.patch(Provider, examples.provider.metadata, { spec: { gardener: { managedIssuer: false } } }),
    )

  story("is a key in a Secret without an issuer, and a lost key is replaced", withoutIssuer, function* () {
    expect([yield* inCloud("role"), (yield* status).storageAccess.secretName]).toEqual([[], "db-storage-key"])
    yield* after(remove("access-key"))
    expect([yield* reason, (yield* inCloud("access-key")).length]).toEqual(["Ready", 1])
    yield* after(Effect.map(only("access-key"), ([, key]) => Object.assign(key, { configured: false })))
    expect((yield* inCloud("access-key")).map(([, { configured }]) => configured)).toEqual([true])
  })
})

describe("where changes are operations", () => {
  const access = { privateLink: { allowedAccounts: ["their-project"] } }
  const onGcp = (world) =>
    Effect.all([
      OnGcp.applyPlatform(world),
      world.apply(Network, OnGcp.network),
      world.apply(Cluster, examples.cluster),
    ])

  // A periodic check, whose time is random, would be one more try.
  const withoutChecks = Layer.mergeAll(
    MemoryPorts.installation,
    MemoryPorts.dataPlane,
    Cloud.layer([MemoryPorts.cloudDriver("gcp")], { driftInterval: "1 day" }),
  )

  story(
    "one that keeps failing is reported, and tried again slowly until it works",
    onGcp,
    function* () {
      yield* meddle((cloud) => cloud.set("quota", { purpose: "quota", tag: "private-link", uses: [] }))
      yield* Effect.zipRight(edit({ access }), TestClock.adjust("5 minutes"))
      expect(yield* ready).toMatchObject({ reason: "CloudQuotaExceeded", message: expect.stringContaining("quota") })
      expect((yield* sent).filter((effect) => /^create .*private-link/.test(effect))).toHaveLength(3)
      yield* after(remove("quota"))
      expect([yield* reason, (yield* inCloud("private-link")).length]).toEqual(["Ready", 1])
    },
    withoutChecks,
  )
})

const federatesLate = Cloud.layer([
  Effect.map(MemoryPorts.cloudDriver("aws"), (driver) => ({
    ...driver,
    dialect: { ...driver.dialect, federationSince: "v8.5.7" },
  })),
])

story(
  "a release that cannot federate has a key until it is upgraded; an endpoint that the cloud holds back is only reported",
  { access: { privateLink: everyFeature.access.privateLink } },
  function* () {
    expect([yield* inCloud("role"), (yield* status).storageAccess.secretName]).toEqual([[], "db-storage-key"])
    const [link] = yield* only("private-link")
    const connection = { purpose: "connection", tag: "222222222222", uses: [link], settings: "Hindered" }
    yield* after(
      meddle((cloud) => cloud.set("held", connection)),
      edit({ version: "v8.5.7" }),
      TestClock.adjust("3 seconds"),
      Effect.map(inCloud("access-key"), (keys) => expect(keys).toHaveLength(1)),
    )
    expect([yield* reason, yield* inCloud("user"), (yield* inCloud("role")).length]).toEqual(["Ready", [], 1])
    expect([(yield* status).endpoints.privateLink.connections, yield* eventsOf("ConnectionHindered")]).toEqual([
      [{ id: "held", account: "222222222222", state: "Pending" }],
      [expect.stringContaining("no room")],
    ])
  },
  Layer.mergeAll(MemoryPorts.installation, MemoryPorts.dataPlane, federatesLate),
)

story(
  "a release that cannot federate is not given a token while its upgrade waits",
  { maintenanceWindow: { days: ["Sunday"], start: "03:00", duration: "1h" } },
  function* () {
    yield* after(edit({ version: "v8.5.7", tikv: { cpu: 8 } }))
    const { spec } = yield* tidbCluster
    expect([spec.version, spec.tikv.requests.cpu, spec.tikv.additionalVolumes]).toEqual(["v8.5.5", "7400m", undefined])
    expect(yield* inCloud("access-key")).toHaveLength(1)
  },
  Layer.mergeAll(MemoryPorts.installation, MemoryPorts.dataPlane, federatesLate),
)
