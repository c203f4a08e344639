import { Account, Cloud, Controller, Json, Kube, Owner, Rbac, Secret } from "@infra/core"
import { Conventions, heldParent, NetworkPolicy, OwnSecret, Service, Tokens } from "@infra/core/internal"
import { TiDBPool } from "@infra/serverless"
import { byAge, type Endpoint, Home } from "@infra/serverless/internal"
import { Effect } from "effect"
import { Gateway } from "../api/Gateway.js"
import * as Rules from "../api/Rules.js"
import * as Entrances from "./Entrances.js"
import * as Pods from "./Pods.js"
import { doors, metadataOf, type Scene, type Settings, serviceHostOf } from "./Scene.js"
import * as Secrets from "./Secrets.js"

const holder = "gateway"

const sceneOf = (gateway: Gateway, home: Home.Home, run: Scene["run"]): Home.Task<Scene> =>
  Effect.gen(function* () {
    const { site, plane } = home.target
    const dialect = site.network.spec.existing
      ? undefined
      : (yield* (yield* Cloud).driver(site.type.spec.cloud)).dialect
    return { gateway, owner: yield* Owner.of(Gateway, gateway), home, plane, dialect, run }
  })

const elderOf = (gateway: Gateway) =>
  Effect.map(
    Effect.flatMap(Kube, (kube) => kube.list(Gateway, { where: { "spec.pool": gateway.spec.pool } })),
    // One that has begun holds, though another of the same second may come before it by name.
    (all) =>
      all.find(
        (other) =>
          other.metadata.uid !== gateway.metadata.uid && (other.status.instanceId || byAge(other, gateway) < 0),
      ),
  )

/** Tenants' connection Secrets follow this. */
const publish = (name: string, endpoint: Endpoint | undefined) =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const pool = yield* kube.get(TiDBPool, { name })
    if (pool && !Json.equals(pool.status.endpoint, endpoint))
      yield* kube.patchStatus(TiDBPool, pool, {
        endpoint: endpoint ? { ...endpoint, httpHost: endpoint.httpHost ?? null } : null,
      })
  })

const closeHttp = (scene: Scene) =>
  Effect.gen(function* () {
    if (!scene.run.status().httpAddress && !(yield* scene.plane.get(Service, metadataOf(scene, doors.http.name))))
      return
    yield* Pods.remove(scene, "http")
    yield* Entrances.close(scene, ["http"])
    yield* scene.run.report({ httpAddress: undefined })
  })

const tearDown = (scene: Scene) =>
  Effect.gen(function* () {
    const { plane } = scene
    yield* Entrances.close(scene, ["mysql", "http"])
    for (const door of ["mysql", "http"] as const) yield* Pods.remove(scene, door)
    const policy = yield* plane.live.get(NetworkPolicy, metadataOf(scene, Entrances.policyName))
    if (policy) yield* plane.delete(NetworkPolicy, policy)
    for (const secret of yield* plane.live.list(OwnSecret, {
      namespace: scene.home.namespace,
      labels: Owner.labelsOf(scene.owner),
    }))
      yield* plane.delete(OwnSecret, secret)
  })

export const make = (settings: Settings): Controller.Controller<Home.Services> =>
  Controller.make(Gateway, {
    ...Home.conventions<Gateway>(({ spec }) => spec.pool),
    permissions: [
      ...Home.permissions,
      ...[Account, Secret].map(Rbac.read),
      Rbac.allow(TiDBPool, ["patch"]),
      Rbac.allow(TiDBPool, ["patch"], "status"),
      Rbac.allow(Tokens.ServiceAccount, ["get"]),
      Rbac.allow(Tokens.ServiceAccount, ["create"], "token"),
    ],

    apply: Effect.fn("Gateway.apply")(function* (gateway, run) {
      const { metadata, spec, status } = gateway
      const pool = yield* heldParent(gateway, TiDBPool, spec.pool)
      yield* Conventions.refuse([
        ...Rules.check(gateway),
        ...(status.instanceId ? [] : Rules.checkRival(gateway, yield* elderOf(gateway))),
      ])
      const scene = yield* sceneOf(gateway, yield* Home.homeOf(gateway, spec.pool), run)
      yield* run.save({ instanceId: scene.owner.instanceId })
      yield* Home.setHold(TiDBPool, pool, holder, true)
      yield* Secrets.ensureCredentials(scene, settings)
      yield* Entrances.admit(scene)

      const open = spec.http.replicas > 0 ? (["mysql", "http"] as const) : (["mysql"] as const)
      const addresses = yield* Effect.forEach(open, (door) => Effect.either(Entrances.open(scene, door)))
      const [mysqlAddress = "", httpAddress] = yield* Effect.all(addresses)
      yield* run.report({ mysqlAddress, ...(httpAddress && { httpAddress }) })
      const [host, httpHost] = spec.hostname
        ? [spec.hostname, httpAddress && `http-${spec.hostname}`]
        : [mysqlAddress, httpAddress]
      const service = serviceHostOf(scene, "mysql")
      const hosts = new Set([host, httpHost, mysqlAddress, httpAddress, service].filter((name) => name !== undefined))
      const ca = yield* Secrets.ensureCertificate(scene, [...hosts])
      yield* Secrets.syncGiven(scene)

      for (const door of open) yield* Pods.deploy(scene, door, settings)
      // Tenants are Ready once they have an endpoint, so the first waits for the pods.
      if (!pool.status.endpoint) for (const door of open) yield* Pods.awaitServing(scene, door)
      yield* publish(spec.pool, {
        gateway: metadata.name,
        host,
        port: doors.mysql.port,
        ...(httpHost && { httpHost }),
        service,
        ca,
      })
      if (!httpAddress) yield* closeHttp(scene)
      for (const door of open) yield* Pods.awaitServing(scene, door)
    }),

    cleanup: Effect.fn("Gateway.cleanup")(function* (gateway, run) {
      const { spec, status } = gateway
      // One that was refused shares every name with the one that holds.
      if (!status.instanceId) return
      yield* publish(spec.pool, undefined)
      const remove = Effect.flatMap(Home.remainsOf(spec.pool), (home) =>
        home ? Effect.flatMap(sceneOf(gateway, home, run), tearDown) : Effect.void,
      )
      yield* Conventions.unlessAbandoned(gateway, run, "its pods and load balancers", remove)
      const pool = yield* (yield* Kube).live.get(TiDBPool, { name: spec.pool })
      if (pool) yield* Home.setHold(TiDBPool, pool, holder, false)
    }),
  })
