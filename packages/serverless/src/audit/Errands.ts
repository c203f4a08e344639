import { randomUUID } from "node:crypto"
import { Kube } from "@infra/core"
import type { Audit } from "@infra/core/internal"
import { Clock, Effect, Fiber, FiberSet, type Scope } from "effect"
import { Export, ServerlessImport } from "../api/Jobs.js"
import { Keyspace } from "../api/Keyspace.js"
import { Branch, ServerlessCluster } from "../api/Tenant.js"
import type { Filing, Recorder } from "../grpc/Dispatch.js"
import type { Collector } from "./Collector.js"

/** The tenant that an object is or belongs to, as the server has it. */
const tenantOf = ({ kind, namespace, name }: Audit.Errand["object"]) =>
  Effect.gen(function* () {
    if (!name) return undefined
    const [{ live }, ref] = [yield* Kube, { namespace, name }]
    if (kind === Keyspace.kind) {
      const { spec } = (yield* live.get(Keyspace, ref)) ?? {}
      return spec?.claim && { pool: spec.pool, tenant: `${spec.claim.kind}/${spec.claim.namespace}/${spec.claim.name}` }
    }
    const child =
      kind === Branch.kind
        ? live.get(Branch, ref)
        : kind === Export.kind
          ? live.get(Export, ref)
          : kind === ServerlessImport.kind
            ? live.get(ServerlessImport, ref)
            : undefined
    const spec: { readonly clusterName: string; readonly branchName?: string | undefined } | undefined =
      kind === ServerlessCluster.kind ? { clusterName: name } : child && (yield* child)?.spec
    const pool = spec && (yield* live.get(ServerlessCluster, { namespace, name: spec.clusterName }))?.spec.pool
    const branch = kind === Branch.kind ? name : spec?.branchName
    return pool
      ? {
          pool,
          tenant: branch ? `Branch/${namespace}/${branch}` : `ServerlessCluster/${namespace}/${spec.clusterName}`,
        }
      : undefined
  })

/** Files each call under its tenant. The answer to a change waits for that, but for five seconds at most. */
export const recorder = (collector: Collector): Effect.Effect<Recorder, never, Kube | Scope.Scope> =>
  Effect.gen(function* () {
    const [kube, fork] = [yield* Kube, yield* FiberSet.makeRuntime<Kube>()]
    const filing =
      (known?: Effect.Effect.Success<ReturnType<typeof tenantOf>>): Filing =>
      (errand, isChange) => {
        const file = Effect.gen(function* () {
          const [found, now] = [known ?? (yield* tenantOf(errand.object)), yield* Clock.currentTimeMillis]
          if (!found) return
          const [time, json] = [new Date(now).toISOString(), { audit: "management", ...errand }]
          const record = { id: randomUUID(), tenant: found.tenant, time, json }
          yield* collector.submit(found.pool, [record], isChange ? "now" : "later")
        }).pipe(
          Effect.catchAll(({ message }) => Effect.logWarning(`Could not file a call of ${errand.method}: ${message}`)),
          Effect.interruptible,
        )
        return Effect.suspend(() => {
          const fiber = fork(file)
          return isChange
            ? Effect.ignore(Effect.timeout(Effect.interruptible(Fiber.await(fiber)), "5 seconds"))
            : Effect.void
        })
      }
    return {
      file: filing(),
      prepare: (object) =>
        Effect.match(Effect.provideService(tenantOf(object), Kube, kube), {
          onSuccess: filing,
          onFailure: () => filing(),
        }),
    }
  })
