import type { Duplex } from "node:stream"
import { Data, Effect, type Redacted } from "effect"
import { checkWriteGuard } from "../../kube/Api.js"
import * as Audit from "../../kube/Audit.js"
import type { NotLeader } from "../../kube/Errors.js"
import type { KubeClient } from "../../kube/Kube.js"
import type { Ref } from "../../kube/Meta.js"
import * as Tunnel from "../../kube/Tunnel.js"

/** A TidbCluster in a data plane, and what it takes to talk to it. */
export interface Instance {
  readonly plane: KubeClient
  readonly namespace: string
  readonly name: string
  /** In PEM: the CAs that its servers are checked against, and a client certificate that they accept. */
  readonly tls: { readonly ca: string; readonly cert: string; readonly key: Redacted.Redacted }
  /** A server that is none of the TidbCluster's own, though it has their certificates. */
  readonly via?: { readonly pod: Ref; readonly port: number } | undefined
}

/** The database could not be reached, or refused. A change that fails this way may have been made. */
export class DatabaseError extends Data.TaggedError("DatabaseError")<{
  readonly message: string
  /** The data plane gave no tunnel, so this says nothing of the database itself. */
  readonly noTunnel?: boolean | undefined
  /** MySQL's number for the error, if the server refused. */
  readonly errno?: number | undefined
}> {}

/** Only the database's own silence or refusal counts against it. */
export const isDatabaseAtFault = (error: unknown): boolean => error instanceof DatabaseError && !error.noTunnel

export type DatabaseCall<A> = Effect.Effect<A, DatabaseError | NotLeader>

export interface Exchange<A> {
  /** Such as `POST /upgrade/finish`. It is published, so it must hold no secret. */
  readonly action: string
  readonly change: boolean
  readonly component: "pd" | "tidb" | "ticdc"
  /** The Service, for a component that TiDB Operator does not run. */
  readonly service?: string | undefined
  readonly port: number
  /** A connection that is open already, in place of a new tunnel. The caller closes it. */
  readonly line?: Duplex | undefined
  /** `host` is the name that the server's certificate must have. */
  readonly over: (stream: Duplex, host: string) => Promise<A>
  readonly explain: (cause: unknown) => string
  readonly errnoOf?: (cause: unknown) => number | undefined
  /** Whether an answer says that nothing was changed. Default: when it is `false`. */
  readonly isRefusal?: (answer: A) => boolean
  /** Default: 20 seconds. */
  readonly patience?: `${number} seconds`
}

/** The Service that leads to a component's pods, and the name that their certificate has. */
export const addressOf = (
  { namespace, name }: Pick<Instance, "namespace" | "name">,
  { component, service }: Pick<Exchange<unknown>, "component" | "service">,
): { readonly service: Ref; readonly host: string } => ({
  service: { namespace, name: service ?? `${name}-${component}-peer` },
  host: `${service ?? `${name}-${component}`}.${namespace}.svc`,
})

/** One exchange over a tunnel of its own. A change is made only by the leader, and is audited. */
export const exchange = <A>({ plane, namespace, name, via }: Instance, what: Exchange<A>): DatabaseCall<A> =>
  Effect.gen(function* () {
    const { action, component, port, line, patience = "20 seconds", isRefusal = (answer) => answer === false } = what
    const { service, host } = addressOf({ namespace, name }, what)
    const failure = (why: string, more?: Pick<DatabaseError, "noTunnel" | "errno">) =>
      new DatabaseError({ message: `${action} on ${component} failed: ${why}`, ...more })
    const tunnel = via ? plane.api.portForward(via.pod, via.port) : Tunnel.open(plane, service, port)
    const stream =
      line ??
      (yield* Effect.mapError(tunnel, (error) => failure(error.message, { noTunnel: !Tunnel.isUnserved(error) })))
    const attempt = Effect.tryPromise({
      try: () => what.over(stream, host),
      catch: (cause) => failure(what.explain(cause), { errno: what.errnoOf?.(cause) }),
    }).pipe(Effect.timeoutFail({ duration: patience, onTimeout: () => failure(`no answer in ${patience}`) }))
    if (!what.change) return yield* attempt
    yield* checkWriteGuard
    return yield* Audit.change<A, DatabaseError>(
      { target: component, action, object: { kind: "TidbCluster", namespace, name } },
      {
        onSuccess: (done) => ({ result: isRefusal(done) ? "refused" : "succeeded" }),
        onFailure: () => ({ result: "unknown" }),
      },
    )(attempt)
  }).pipe(Effect.scoped)
