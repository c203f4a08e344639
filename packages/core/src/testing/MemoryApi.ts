import { Clock, Effect, type ParseResult, Predicate, Schema } from "effect"
import {
  type Api,
  checkWriteGuard,
  type RawObject,
  type ReadError,
  type Selection,
  type WatchEvent,
} from "../kube/Api.js"
import { ApiError, Unreachable } from "../kube/Errors.js"
import { merge } from "../kube/Json.js"
import type { Resource } from "../kube/Kind.js"
import { keyOf, type Ref, timestamp } from "../kube/Meta.js"
import { pods } from "../kube/Wire.js"
import type { Permission, Verb } from "../runtime/Rbac.js"
import { type MemoryServer, type Revision, selects } from "./MemoryServer.js"
import type { Failures, Process } from "./Process.js"

/** No container runs in memory, so a pod's log is what a stand-in has put in this annotation. */
export const logAnnotation = "testing.cloud.pingcap.com/log"

const attempt = <A>(call: () => A): Effect.Effect<A, ApiError> =>
  Effect.suspend(() => {
    try {
      return Effect.succeed(call())
    } catch (error) {
      return error instanceof ApiError ? error : Effect.die(error)
    }
  })

const shown = ({ metadataOnly }: Selection, object: RawObject): RawObject =>
  metadataOnly ? { metadata: object.metadata } : object

/** To a watch with a selector, an object that enters it is added and one that leaves it is deleted. */
const eventOf = (selection: Selection, { version, before, after }: Revision): WatchEvent | undefined => {
  const was = selects(selection, before)
  if (after && selects(selection, after)) return { type: was ? "MODIFIED" : "ADDED", object: shown(selection, after) }
  if (!before || !was) return undefined
  return {
    type: "DELETED",
    object: shown(selection, { ...before, metadata: { ...before.metadata, resourceVersion: `${version}` } }),
  }
}

const faults: Failures<ReadError> = {
  replyLost: new Unreachable({ message: "the connection was cut" }),
  throttled: new ApiError({ code: 429, reason: "TooManyRequests", message: "too many requests" }),
}

/** Such as `status.phase, status.conditions`: enough to recognise a write in a trace, and never a value. */
const fieldsOf = (body: object): string =>
  Object.entries(body)
    .flatMap(([key, value]) =>
      Predicate.isRecord(value)
        ? Object.keys(value).flatMap((inner) => (value[inner] === undefined ? [] : `${key}.${inner}`))
        : [key],
    )
    .filter((field) => field !== "metadata.resourceVersion")
    .join(", ")

/** The path of the first excess field. A patch lacks most fields, and formatting all of those issues is slow. */
const unexpectedIn = (issue: ParseResult.ParseIssue): ReadonlyArray<PropertyKey> | undefined => {
  if (issue._tag === "Unexpected") return []
  if (issue._tag === "Composite") return [issue.issues].flat().map(unexpectedIn).find(Predicate.isNotUndefined)
  const rest = "issue" in issue ? unexpectedIn(issue.issue) : undefined
  return rest && issue._tag === "Pointer" ? [issue.path, rest].flat() : rest
}

/** The real server refuses a field that a CRD lacks, which TypeScript does not notice in a returned object. */
const checkStatusFields = (resource: Resource, status: unknown): void => {
  if (status === undefined || !("presentation" in resource && "schema" in resource && Schema.isSchema(resource.schema)))
    return
  const strictly = Schema.decodeUnknownEither(resource.schema as Schema.Schema<unknown>, {
    errors: "all",
    onExcessProperty: "error",
  })
  const result = strictly({ status: merge({}, status) })
  const unknown = result._tag === "Left" ? unexpectedIn(result.left.issue) : undefined
  if (unknown) throw new ApiError({ code: 400, reason: "BadRequest", message: `unknown field "${unknown.join(".")}"` })
}

/** The `Api` of a server in memory. With a `process`, its writes are side effects and its watches can fall behind. */
export const make = (server: MemoryServer, process?: Process, permissions?: ReadonlyArray<Permission>): Api => {
  const allowed = (verb: Verb, { group, plural }: Resource, subresource?: string) => {
    const resource = subresource ? `${plural}/${subresource}` : plural
    const granted = permissions?.some(
      (other) => other.group === group && other.resource === resource && other.verbs.includes(verb),
    )
    const message = `${resource} is forbidden: no controller declares the permission to ${verb} it`
    return granted === false ? new ApiError({ code: 403, reason: "Forbidden", message }) : Effect.void
  }

  const write = <A>(
    verb: string,
    resource: Resource,
    ref: Ref,
    detail: string,
    call: () => A,
    replaceTarget?: () => void,
  ) => {
    const label = `${verb} ${resource.kind} ${keyOf(ref)}${detail && ` (${detail})`} in ${server.name}`
    // An Event is allowed to be lost, and a Lease is renewed for ever, so neither is a point of interest.
    const unwatched = !process || resource.kind === "Event" || resource.kind === "Lease"
    const effect = unwatched ? attempt(call) : process.sideEffect(label, attempt(call), { ...faults, replaceTarget })
    return Effect.zipRight(checkWriteGuard, effect)
  }

  const watch: Api["watch"] = (resource, { resourceVersion, ...selection }, onEvent) =>
    Effect.gen(function* () {
      const changed = yield* Effect.makeLatch(true)
      const concerns = ({ resource: { plural, group } }: Revision) =>
        plural === resource.plural && group === resource.group
      const stop = server.listen((revision) => concerns(revision) && changed.unsafeOpen())
      let seen = Number(resourceVersion)
      const deliver = Effect.gen(function* () {
        yield* changed.await
        if (process && (yield* process.catchUp) === "expired") {
          return yield* new ApiError({ code: 410, reason: "Expired", message: "too old resource version" })
        }
        changed.unsafeClose()
        for (const revision of server.history.slice(seen)) {
          const event = concerns(revision) ? eventOf(selection, revision) : undefined
          if (event) onEvent(event)
          seen = revision.version
        }
      })
      return yield* Effect.ensuring(Effect.forever(deliver), Effect.sync(stop))
    })

  return {
    reconnect: Effect.void,
    version: Effect.succeed("v1.34.0"),
    portForward: () => new Unreachable({ message: "no pod runs in memory" }),
    logs: (pod, { tailLines }) =>
      Effect.zipRight(
        allowed("get", pods, "log"),
        attempt(() => {
          const log = server.get(pods, pod).metadata.annotations?.[logAnnotation]
          if (log === undefined) throw new ApiError({ code: 500, reason: "InternalError", message: "the node is gone" })
          return log
            .split(/(?<=\n)/)
            .slice(-tailLines)
            .join("")
        }),
      ),
    get: (resource, ref) =>
      Effect.zipRight(
        allowed("get", resource),
        attempt(() => server.get(resource, ref)),
      ),
    list: (resource, selection) =>
      Effect.zipRight(
        allowed("list", resource),
        attempt(() => ({
          items: server.list(resource, selection).map((object) => shown(selection, object)),
          resourceVersion: `${server.version}`,
        })),
      ),
    watch: (resource, options, onEvent) =>
      Effect.zipRight(allowed("watch", resource), watch(resource, options, onEvent)),
    create: (resource, ref, body) =>
      Effect.zipRight(
        allowed("create", resource),
        write("create", resource, ref, "", () => server.create(resource, body)),
      ),
    patch: (resource, ref, patch) => {
      if (patch.type === "apply") {
        const permitted = Effect.suspend(() => (server.find(resource, ref) ? Effect.void : allowed("create", resource)))
        const applied = write("apply", resource, ref, "", () =>
          server.apply(resource, ref, patch.body, process ? "controller" : "client"),
        )
        return allowed("patch", resource).pipe(Effect.zipRight(permitted), Effect.zipRight(applied))
      }
      const patched = () => {
        checkStatusFields(resource, patch.body.status)
        return server.patch(resource, ref, patch.body, patch.subresource === "status" ? "status" : undefined)
      }
      return Effect.zipRight(
        allowed("patch", resource, patch.subresource),
        write("patch", resource, ref, fieldsOf(patch.body), patched),
      )
    },
    delete: (resource, ref, uid) =>
      Effect.zipRight(
        allowed("delete", resource),
        write(
          "delete",
          resource,
          ref,
          "",
          () => server.delete(resource, ref, uid),
          () => process?.replace(server, resource, ref),
        ),
      ),
    review: ({ plural }) =>
      new ApiError({ code: 404, reason: "NotFound", message: `${plural} is not served in memory` }),
    request: (resource, ref, subresource, body) => {
      const token = (now: number) => ({
        status: { token: "stand-in", expirationTimestamp: timestamp(now + 86_400_000) },
      })
      const evict = () => server.delete(resource, ref, decodeEviction(body).deleteOptions?.preconditions?.uid)
      const answer: Effect.Effect<unknown, ReadError> =
        subresource === "token"
          ? Effect.zipRight(
              attempt(() => server.get(resource, ref)),
              Effect.map(Clock.currentTimeMillis, token),
            )
          : subresource === "eviction"
            ? Effect.catchTag(write("evict", resource, ref, "", evict), "NotLeader", Effect.die)
            : new ApiError({
                code: 404,
                reason: "NotFound",
                message: `${resource.plural}/${subresource} is not served in memory`,
              })
      return Effect.zipRight(allowed("create", resource, subresource), answer)
    },
  }
}

/** No disruption budget is looked at. */
const decodeEviction = Schema.decodeUnknownSync(
  Schema.Struct({
    deleteOptions: Schema.optional(
      Schema.Struct({ preconditions: Schema.optional(Schema.Struct({ uid: Schema.String })) }),
    ),
  }),
)
