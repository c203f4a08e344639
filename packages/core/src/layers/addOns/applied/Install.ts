import { Array as Arrays, Effect } from "effect"
import { isDrafted } from "../../../kube/Draft.js"
import type { KubeError } from "../../../kube/Errors.js"
import * as Intent from "../../../kube/Intent.js"
import type { ObjectMeta } from "../../../kube/Meta.js"
import { Stalled, Waiting } from "../../../runtime/Outcome.js"
import { isRefusal } from "../Standing.js"
import type { Manifest } from "../sources/Documents.js"
import * as Ledger from "./Ledger.js"
import { arrange, Crd, idOf, is, isFoundation, nameOf, type Place, type Wanted } from "./Objects.js"
import { cached, isOurs, live, type Plane, watched } from "./Plane.js"

interface Release {
  /** Changes whenever what is asked for does. */
  readonly revision: string
  readonly namespace: string | undefined
  /** Only run when something has to be applied. */
  readonly manifests: Effect.Effect<ReadonlyArray<Manifest>, Waiting | Stalled | KubeError>
}

type Step<A> = Effect.Effect<A, Waiting | Stalled | KubeError>

const soon = (message: string) => new Waiting({ reason: "Installing", message, recheck: "1 second" })

/** A cache that lags must not have a whole add-on applied again, so what it lacks is looked up. */
const isPresent = (plane: Plane, place: Place): Step<boolean> =>
  Effect.gen(function* () {
    // A Job may delete itself when it is done, and is not to run again for that.
    if (is(place, "Job")) return true
    const serves = (found: ObjectMeta | undefined) =>
      found !== undefined && !found.deletionTimestamp && (isFoundation(place) || isOurs(plane, found))
    return serves(yield* cached(plane, place)) || serves(yield* live(plane, place))
  })

/** Whether the object is to be sent. All of a Shoot is ours, but for the namespaces and classes that it came with. */
const isDue = (plane: Plane, { place, draft }: Wanted): Step<boolean> =>
  Effect.gen(function* () {
    const isMet = (metadata: ObjectMeta | undefined) =>
      metadata !== undefined && !metadata.deletionTimestamp && Intent.isMet({ metadata }, draft, "ignore")
    if (isMet(yield* cached(plane, place))) return false
    const metadata = yield* live(plane, place)
    if (!metadata) return true
    if (metadata.deletionTimestamp) {
      return yield* new Waiting({
        reason: "Installing",
        message: `${nameOf(place)} is being deleted`,
        recheck: "10 seconds",
      })
    }
    if (isOurs(plane, metadata)) return !isMet(metadata)
    if (!plane.existing) return !is(place, "Namespace", "StorageClass")
    if (isFoundation(place)) return false
    const message = `The cluster has a ${nameOf(place)} that we did not make, so it is left alone`
    return yield* new Stalled({ reason: "ForeignResource", message, recheck: "1 minute" })
  })

/** A refusal can quote what was sent, and tenants read the status. So only the path of the field is taken from it. */
const fieldIn = (refusal: string): string => {
  const path = /\b(spec|metadata|data|stringData|rules|webhooks|parameters)(\.[A-Za-z]+|\[[^\]]*\])*(?=: )/.exec(
    refusal,
  )
  return path ? `, at ${path[0].replace(/\[[^\]]*\]/g, "[]")}` : ""
}

/** With another ledger all is sent again, since Argo CD may have changed objects while there was none. */
const entered = ({ place, draft }: Wanted, { stored }: Ledger.Ledger): Wanted => {
  const annotations = { ...draft.metadata.annotations, "cloud.pingcap.com/ledger": stored?.metadata.uid ?? "" }
  return { place, draft: { ...draft, metadata: { ...draft.metadata, annotations } } }
}

const send = (plane: Plane, { place, draft }: Wanted): Step<unknown> =>
  Effect.catchTag(
    plane.kube.apply(watched(plane, place), draft, { drift: "ignore" }),
    "ApiError",
    (error): Step<never> => {
      // Server-side apply answers an unknown field, or one of the wrong type, with 500.
      if (!isRefusal(error) && error.code !== 500) return error
      const message = `The cluster refuses ${nameOf(place)} with ${error.code} ${error.reason}${fieldIn(error.message)}`
      return new Stalled({ reason: "Refused", message, recheck: "1 minute" })
    },
  )

/** All are looked at before any is sent, so that a stranger's object in the way stops them all. */
const sendAll = (plane: Plane, wanted: ReadonlyArray<Wanted>) =>
  Effect.flatMap(
    Effect.filter(wanted, (object) => isDue(plane, object)),
    (due) => Effect.forEach(due, (object) => send(plane, object)),
  )

const awaitEstablished = ({ kube }: Plane, place: Place) =>
  Effect.flatMap(kube.live.get(Crd, place), (crd) =>
    isDrafted(crd) || crd?.status?.conditions?.some(({ type, status }) => type === "Established" && status === "True")
      ? Effect.void
      : soon(`${nameOf(place)} is not established yet`),
  )

/**
 * Gives the ledger once all of the release has been applied. While it says so and nothing is missing, nothing is
 * rendered or sent. Otherwise all that differs from one rendering is, so certificates that a chart makes up fit together.
 */
export const install = (plane: Plane, known: Ledger.Ledger, release: Release): Step<Ledger.Ledger> =>
  Effect.gen(function* () {
    const { revision, namespace } = release
    const users = [...new Set([...known.users, plane.target.site.owner.id])].sort()
    const onRecord = plane.target.remember({ applied: true })
    if (known.revision === revision && (yield* Effect.every(known.objects, (place) => isPresent(plane, place)))) {
      return yield* Effect.zipRight(onRecord, Ledger.update(plane, known, { users }))
    }
    const wanted = arrange(yield* release.manifests, { namespace, labels: plane.labelsOf(known.name) })
    const objects = wanted.map(({ place }) => place)
    const kept = new Set(objects.map(idOf))
    const leftovers = [...known.objects, ...known.leftovers].filter((place) => !kept.has(idOf(place)))
    yield* onRecord
    const begun = yield* Ledger.update(plane, known, { revision: undefined, users, objects, leftovers })
    const [rest, foundation] = Arrays.partition(
      wanted.map((object) => entered(object, begun)),
      ({ place }) => isFoundation(place),
    )
    yield* sendAll(plane, foundation)
    for (const place of objects) if (is(place, Crd.kind)) yield* awaitEstablished(plane, place)
    yield* sendAll(plane, rest)
    return yield* Ledger.update(plane, begun, { revision })
  })
