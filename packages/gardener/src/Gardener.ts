import {
  type DataPlaneDriver,
  Kube,
  type KubeClient,
  Kubeconfig,
  type KubeconfigError,
  Owner,
  Rbac,
  Remotes,
  Secret,
  type Site,
} from "@infra/core"
import { Rehearsal } from "@infra/core/internal"
import { Duration, Effect, Redacted, type Scope } from "effect"
import { clientOf, grantOf } from "./Access.js"
import { updateShoot } from "./Changes.js"
import { credentialsAt, ensureBinding, refreshSecret, removeBinding } from "./Credentials.js"
import { confirmOwn, findOwn, type Garden } from "./Garden.js"
import { CredentialsBinding, SecretBinding, Shoot } from "./Kinds.js"
import { awaitMachines } from "./Machines.js"
import { offerOf, planOf, refOf } from "./Plan.js"
import { operationOf, retryIfFailed } from "./Retry.js"
import { confirmShoot, ensureShoot, findShoot, lost, removeShoot, setPools } from "./Shoots.js"
import { sleepOf } from "./Sleep.js"
import {
  isAsleep,
  isReachable,
  isServing,
  issuerAnnotation,
  issuerOf,
  obstacleOf,
  stateOf,
  wasCreated,
} from "./State.js"

export { collectShoots } from "./Collector.js"

export interface Options {
  /** The garden: the path of a kubeconfig, or a client that is limited to the project's namespace. */
  readonly garden: string | KubeClient
  readonly projectName: string
  /** The project's namespace. Default: `garden-<projectName>`, which is only a convention. */
  readonly namespace?: string | undefined
  /** How long after it has failed a Shoot is retried. This doubles each time, up to an hour. Default: 1 minute. */
  readonly retryAfter?: Duration.DurationInput | undefined
}

/** What the driver does in the project's namespace. */
export const permissions: ReadonlyArray<Rbac.Permission> = [
  Rbac.write(Shoot),
  Rbac.allow(Shoot, ["create"], "adminkubeconfig"),
  ...[CredentialsBinding, SecretBinding].map((kind) => Rbac.allow(kind, ["get", "list", "watch", "create", "delete"])),
  Rbac.write(Secret),
]

/** What `connect` alone does there, for a process that only visits Shoots. */
export const visitorPermissions: ReadonlyArray<Rbac.Permission> = [
  Rbac.read(Shoot),
  Rbac.allow(Shoot, ["create"], "adminkubeconfig"),
]

const namespaceOf = ({ projectName, namespace }: Options): string => namespace ?? `garden-${projectName}`

/** A client of the project's namespace, for `driver` and `collectShoots` to share. It sends nothing until it is used. */
export const connect = (options: Options): Effect.Effect<KubeClient, KubeconfigError, Scope.Scope> =>
  typeof options.garden === "string"
    ? Effect.flatMap(Kubeconfig.load(options.garden), (connection) =>
        Kube.connect(connection, {
          fieldManager: "infra-provider",
          cluster: "garden",
          outageAfter: "15 seconds",
          namespace: namespaceOf(options),
        }),
      )
    : Effect.succeed(options.garden)

/** Gardener, for `DataPlane.layer`. The garden and each Shoot are first contacted when they are needed. */
export const driver = (options: Options): Effect.Effect<DataPlaneDriver, KubeconfigError, Scope.Scope> =>
  Effect.zipWith(connect(options), Remotes.make, (client, shoots) =>
    driverOf(
      {
        client,
        projectName: options.projectName,
        namespace: namespaceOf(options),
        retryMillis: Duration.toMillis(options.retryAfter ?? "1 minute"),
      },
      shoots,
    ),
  )

const reach = Effect.fn("Gardener.connect")(function* (garden: Garden, shoots: Remotes.Remotes, site: Site) {
  const ref = refOf(site, garden.namespace)
  const shoot = yield* findOwn(garden, Shoot, ref, site.owner)
  if (shoot && isReachable(shoot)) {
    return { shoot, client: yield* shoots.get(site.owner.id, shoot.metadata.uid, clientOf(garden, shoot)) }
  }
  yield* shoots.close(site.owner.id)
  return yield* Effect.fail(shoot ? obstacleOf(shoot) : lost(ref))
})

const driverOf = (garden: Garden, shoots: Remotes.Remotes): DataPlaneDriver => ({
  name: "gardener",

  verify: Effect.fnUntraced(function* (provider, type) {
    const offer = yield* offerOf({ provider, type })
    if (offer.settings.secretRef) yield* credentialsAt(offer.settings.secretRef, offer.provider)
  }),

  admit: (site) => Effect.asVoid(Effect.flatMap(planOf(site, garden.namespace), (plan) => findShoot(garden, plan))),

  ensure: Effect.fn("Gardener.ensure")(function* (site, networkId) {
    const plan = yield* planOf(site, garden.namespace)
    const live = yield* findShoot(garden, plan)
    if (!live) yield* ensureBinding(garden, plan)
    const shoot = yield* ensureShoot(garden, plan, networkId, live)
    const known = site.network.status.dataPlane
    const isReady = stateOf(shoot) === "ready"
    yield* retryIfFailed(garden, shoot)
    if (!isReady && !(known && (isServing(shoot) || isAsleep(shoot)))) return yield* Effect.fail(obstacleOf(shoot))
    const kubernetesVersion = known && !isReady ? known.kubernetesVersion : shoot.spec.kubernetes.version
    return { name: shoot.metadata.name, kubernetesVersion, issuer: issuerOf(shoot) }
  }),

  foresee: Effect.fnUntraced(function* (site) {
    const shoot = yield* findOwn(garden, Shoot, refOf(site, garden.namespace), site.owner)
    if (!shoot || wasCreated(shoot) || stateOf(shoot) !== "progressing") return undefined
    const { name, annotations } = shoot.metadata
    const issuer = annotations?.[issuerAnnotation] === "managed" ? `https://${Rehearsal.notYetKnown}/issuer` : undefined
    return { name, kubernetesVersion: shoot.spec.kubernetes.version, issuer }
  }),

  update: Effect.fn("Gardener.update")(function* (site) {
    const plan = yield* planOf(site, garden.namespace)
    const shoot = yield* findOwn(garden, Shoot, plan.ref, site.owner)
    if (!shoot || shoot.metadata.deletionTimestamp) return
    yield* ensureBinding(garden, plan)
    yield* updateShoot(garden, plan, shoot)
  }),

  operationOf: (site) =>
    Effect.map(garden.client.get(Shoot, refOf(site, garden.namespace)), (shoot) =>
      operationOf(garden, shoot && Owner.owns(site.owner, shoot) ? shoot : undefined),
    ),

  sleep: sleepOf(garden, shoots),

  issuerOf: (site) =>
    Effect.map(
      confirmOwn(garden, Shoot, refOf(site, garden.namespace), site.owner),
      (shoot) => shoot && issuerOf(shoot),
    ),

  // Gardener runs the volume driver in the seed, with the Shoot's own cloud credentials.
  volumeDriver: Effect.fnUntraced(function* (offer) {
    const { settings, provider } = yield* offerOf(offer)
    if (!settings.secretRef) return { principal: settings.principal }
    return { secret: Redacted.make(yield* credentialsAt(settings.secretRef, provider)) }
  }),

  remove: Effect.fn("Gardener.remove")(function* (site) {
    const ref = refOf(site, garden.namespace)
    yield* shoots.close(site.owner.id)
    // Gardener needs working credentials to take the Shoot down, and the old ones may have been revoked.
    yield* Effect.flatMap(planOf(site, garden.namespace), (plan) => refreshSecret(garden, plan)).pipe(
      Effect.catchTag("Stalled", () => Effect.void),
    )
    yield* removeShoot(garden, site)
    yield* removeBinding(garden, ref, site.owner)
  }),

  mayHoldWorkloads: (site) =>
    Effect.map(
      confirmShoot(garden, site),
      (shoot) => shoot !== undefined && wasCreated(shoot) && !shoot.metadata.deletionTimestamp,
    ),

  connect: (site) => Effect.map(reach(garden, shoots, site), ({ client }) => client),

  disconnect: (site) => shoots.close(site.owner.id),

  addressOf: Effect.fnUntraced(function* (site) {
    const { endpoint } = yield* grantOf(garden, (yield* reach(garden, shoots, site)).shoot)
    return { server: endpoint.server.href.replace(/\/$/, ""), ca: endpoint.tls.ca }
  }),

  awaitPools: (site, pools) =>
    Effect.flatMap(reach(garden, shoots, site), ({ shoot, client }) => awaitMachines(shoot, client, pools)),

  setPools: (site, owner, pools, mode) =>
    Effect.flatMap(planOf(site, garden.namespace), (plan) => setPools(garden, plan, { owner, pools, mode })),
})
