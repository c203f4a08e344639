import { Cause, Context, Effect, Exit, Option } from "effect"
import type { Api, WriteError } from "./Api.js"
import type { Resource } from "./Kind.js"
import type { Ref } from "./Meta.js"

/** How an attempt to change something ended. After `unknown`, the change may or may not have been made. */
export interface Ending {
  readonly result: "succeeded" | "refused" | "unknown"
  /** A code such as `Conflict`. Never the server's message, which can quote what was sent. */
  readonly reason?: string | undefined
  /** The other side's name for the call, by which its own log can be searched. */
  readonly requestID?: string | undefined
}

export interface Change {
  /** A cloud, or a cluster's name as given to `Kube.make`. */
  readonly target: string
  readonly action: string
  readonly object?: AuditedObject | undefined
}

export interface Decision {
  readonly webhook: string
  readonly requestID?: string | undefined
  readonly user?: string | undefined
  readonly groups?: ReadonlyArray<string> | undefined
  readonly action?: string | undefined
  readonly object: AuditedObject
  readonly dryRun?: boolean | undefined
  readonly verdict: "allowed" | "patched" | "denied"
  readonly code?: number | undefined
  /** The paths of the fields that were refused. */
  readonly fields?: ReadonlyArray<string> | undefined
}

/** A request that somebody made through us. */
export interface Passage {
  readonly user?: string | undefined
  readonly groups?: ReadonlyArray<string> | undefined
  readonly address: string
  readonly method: string
  /** Without its query. */
  readonly path: string
  readonly object?: AuditedObject | undefined
  readonly code: number
  /** A code for why we answered, or why the answer is not whole. */
  readonly reason?: string | undefined
  readonly bytes: number
  readonly seconds: number
}

/** A call of the serverless manager's API. */
export interface Errand extends Pick<Passage, "user" | "groups" | "address" | "method" | "seconds"> {
  readonly object: AuditedObject
  /** gRPC's status, such as `OK`. */
  readonly result: string
}

/** A commit that was put in force, or refused. */
export interface Revision {
  readonly object: AuditedObject
  readonly verdict: "accepted" | "rejected"
  readonly commit: string
  readonly author: string
  /** As `namespace/name`. */
  readonly affected?: ReadonlyArray<string> | undefined
}

type AuditedObject = { readonly kind: string } & Partial<Ref>

/** An entry names things and has no place for their content, which is what keeps secrets out of it. */
export type Entry =
  | ({ readonly audit: "change" } & Change & Ending)
  | ({ readonly audit: "admission" } & Decision)
  | ({ readonly audit: "proxy" } & Passage)
  | ({ readonly audit: "management" } & Errand)
  | ({ readonly audit: "config" } & Revision)

/** Where admission decisions, and changes outside the control plane, are recorded. By default, nowhere. */
export class Audit extends Context.Reference<Audit>()("@infra/core/Audit", {
  defaultValue: (): { readonly record: (entry: Entry) => Effect.Effect<void> } => ({ record: () => Effect.void }),
}) {}

export const record = (entry: Entry): Effect.Effect<void> => Effect.flatMap(Audit, (audit) => audit.record(entry))

/** Records an attempt however it ends, unless `onFailure` says with undefined that it was never sent. */
export const change =
  <A, E>(
    what: Change,
    endings: { readonly onSuccess?: (value: A) => Ending; readonly onFailure: (error: E) => Ending | undefined },
  ) =>
  <B extends A, R>(attempt: Effect.Effect<B, E, R>): Effect.Effect<B, E, R> =>
    Effect.onExit(attempt, (exit) => {
      const ending = Exit.match(exit, {
        onSuccess: (value): Ending => endings.onSuccess?.(value) ?? { result: "succeeded" },
        onFailure: (cause) =>
          Option.match(Cause.failureOption(cause), {
            onSome: endings.onFailure,
            onNone: (): Ending => ({ result: "unknown", reason: Cause.isDie(cause) ? "Defect" : "Interrupted" }),
          }),
      })
      return ending ? record({ audit: "change", ...what, ...ending }) : Effect.void
    })

const endingOf = (error: WriteError): Ending | undefined => {
  if (error._tag === "NotLeader") return undefined
  if (error._tag === "Unreachable") return { result: "unknown", reason: error._tag }
  return { result: error.code < 500 ? "refused" : "unknown", reason: error.reason }
}

/** The same `Api`, with each of its writes recorded. */
export const writesOf = (api: Api, target: string): Api => {
  const audited = <A, E extends WriteError>(
    action: string,
    { kind }: Resource,
    { namespace, name }: Ref,
    write: Effect.Effect<A, E>,
  ) => change<A, E>({ target, action, object: { kind, namespace, name } }, { onFailure: endingOf })(write)
  return {
    ...api,
    create: (resource, ref, body) => audited("create", resource, ref, api.create(resource, ref, body)),
    patch: (resource, ref, patch) =>
      audited(patch.type === "apply" ? "apply" : "patch", resource, ref, api.patch(resource, ref, patch)),
    delete: (resource, ref, uid) => audited("delete", resource, ref, api.delete(resource, ref, uid)),
    request: (resource, ref, subresource, body) =>
      audited(`create ${subresource}`, resource, ref, api.request(resource, ref, subresource, body)),
  }
}
