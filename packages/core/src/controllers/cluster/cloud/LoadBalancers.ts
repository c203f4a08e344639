import { Clock, Effect } from "effect"
import { isNew } from "../../../kube/Draft.js"
import { equals } from "../../../kube/Json.js"
import { timestamp } from "../../../kube/Meta.js"
import { notYetKnown } from "../../../kube/Rehearsal.js"
import { Cloud } from "../../../ports/Cloud.js"
import type { LoadBalancer } from "../../../ports/CloudAccount.js"
import { Service } from "../Kinds.js"
import { namespaceOf, sqlPort } from "../Layout.js"
import type { Scene, Task } from "../Scene.js"
import { awaited, type Exposed } from "../Services.js"

/** The cloud controller looks at the cloud again only when the Service changes. */
const nudged = "cloud.pingcap.com/resync"
const nudgeMillis = 60_000

const repair = Effect.fnUntraced(function* (
  { cluster, plane, run }: Scene,
  { reach, service }: Exposed,
  found: LoadBalancer | undefined,
) {
  const tell = (message: string) => run.event({ type: "Warning", reason: "Repaired", message })
  const now = yield* Clock.currentTimeMillis
  // That can't be changed on a load balancer that exists.
  if (found && found.public !== (reach === "public")) {
    yield* plane.delete(Service, service)
    return yield* tell(`The load balancer ${found.id} was not ${reach}, so it is being replaced`)
  }
  const known = cluster.status.endpoints?.[reach]?.loadBalancer
  if (!known || now < Date.parse(service.metadata.annotations?.[nudged] ?? "") + nudgeMillis) return
  yield* plane.patch(Service, service, { metadata: { annotations: { [nudged]: timestamp(now) } } })
  yield* tell(
    `The load balancer ${known} ${found ? "has the wrong listeners" : "is gone"}, so its controller was asked to make it again`,
  )
})

/** The Service's load balancer, by the cloud's own word. */
export const findLoadBalancer: (scene: Scene, exposed: Exposed) => Task<LoadBalancer> = Effect.fnUntraced(
  function* (scene, exposed) {
    const { owner, region, run } = scene
    const { reach, service, address } = exposed
    const { name, uid } = service.metadata
    if (isNew(service)) return { id: notYetKnown, address: notYetKnown, public: reach === "public", ports: [sqlPort] }
    const find = Effect.gen(function* () {
      const found = yield* (yield* scene.account).findLoadBalancer({
        region,
        service: { namespace: namespaceOf(owner), name, uid },
      })
      if (found && equals(found.ports, [sqlPort]) && found.public === (reach === "public")) return found
      yield* repair(scene, exposed, found)
      return yield* awaited(`Waiting for the ${reach} load balancer to show in the cloud`, "5 seconds")
    })
    return yield* (yield* Cloud).inspect(owner, { purpose: `${reach}-load-balancer`, about: [uid, address] }, find, run)
  },
)
