import { Cloud, type StringMap, Waiting } from "@infra/core"
import { accountOf, NetworkPolicy, openAccount, Service, Services } from "@infra/core/internal"
import { components, type Home } from "@infra/serverless/internal"
import { Effect } from "effect"
import { type Door, doors, metadataOf, type Scene, serviceHostOf } from "./Scene.js"

export const podLabelsOf = (door: Door): StringMap => ({ ...components.gateway, "gateway.pingcap.com/door": door })

/** Opens a door's Service, and gives its address. */
export const open = (scene: Scene, door: Door): Home.Task<string> =>
  Effect.gen(function* () {
    const { gateway, home, plane, dialect } = scene
    const { reach, allowedCidrs } = gateway.spec
    const { name, port, containerPort } = doors[door]
    const isBalanced = dialect !== undefined || reach === "Public"
    const metadata = {
      ...metadataOf(scene, name),
      annotations: dialect?.loadBalancer(reach === "Public" ? "public" : "private"),
    }
    const spec = {
      selector: podLabelsOf(door),
      ports: [{ name: door, protocol: "TCP", port, targetPort: containerPort }],
      // The limits and the audit log go by the client's address, which a node would replace.
      ...(isBalanced
        ? { type: "LoadBalancer", externalTrafficPolicy: "Local", loadBalancerSourceRanges: allowedCidrs?.toSorted() }
        : { type: "ClusterIP" }),
    }
    const existing = yield* plane.get(Service, metadata)
    if (existing?.metadata.deletionTimestamp)
      return yield* Services.awaited(`Waiting for the old Service ${home.namespace}/${name} to go`)
    // A merge patch leaves what it does not name.
    if (existing?.spec.loadBalancerSourceRanges && !allowedCidrs)
      yield* plane.patch(Service, existing, { spec: { loadBalancerSourceRanges: null } })
    const service = yield* Services.store(scene, yield* plane.get(Service, metadata), { metadata, spec })
    return isBalanced ? yield* Services.addressOf(scene, service, `${door} door's`) : serviceHostOf(scene, door)
  })

/** Succeeds when the Services are gone, and all that a cloud controller had made for them. */
export const close = (scene: Scene, which: ReadonlyArray<Door>): Home.Task =>
  Effect.gen(function* () {
    const { owner, home, plane, dialect, run } = scene
    const services = which.map((door) => doors[door].name)
    const left = (yield* Effect.forEach(services, (name) => plane.live.get(Service, metadataOf(scene, name)))).filter(
      (one) => one !== undefined,
    )
    for (const service of left) yield* plane.delete(Service, service)
    if (left.length > 0)
      return yield* new Waiting({
        reason: "Removing",
        message: "Waiting for its load balancers to go",
        recheck: "2 seconds",
      })
    if (!dialect) return
    const { site } = home.target
    const account = yield* Effect.flatMap(accountOf(site), openAccount)
    yield* (yield* Cloud).remove(
      owner,
      account.loadBalancerRemains({ region: site.network.spec.region ?? "", namespace: home.namespace, services }),
      run,
    )
  })

export const policyName = "gateway"

/** The pool's namespace is closed to all. This opens the doors, to the allowed ranges, to tenants' jobs, and to each other. */
export const admit = (scene: Scene): Home.Task => {
  const { allowedCidrs } = scene.gateway.spec
  const from = allowedCidrs && [
    ...allowedCidrs.toSorted().map((cidr) => ({ ipBlock: { cidr } })),
    ...[components.job, components.gateway].map((matchLabels) => ({ podSelector: { matchLabels } })),
  ]
  const ports = Object.values(doors).map(({ containerPort: port }) => ({ protocol: "TCP", port }))
  const spec = {
    podSelector: { matchLabels: components.gateway },
    policyTypes: ["Ingress"],
    ingress: [{ from, ports }],
  }
  return Effect.asVoid(scene.plane.apply(NetworkPolicy, { metadata: metadataOf(scene, policyName), spec }))
}
