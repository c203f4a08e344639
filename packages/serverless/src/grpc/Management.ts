import { isConflict, Kube, Rbac, Secret, secretValue } from "@infra/core"
import { Effect, Schema } from "effect"
import { Export, ServerlessImport } from "../api/Jobs.js"
import { Branch, ServerlessCluster, type Tenant } from "../api/Tenant.js"
import { type Methods, method } from "./Method.js"
import { create, get, list, Name, remove, update } from "./Objects.js"
import { Refusal } from "./Refusal.js"

export const permissions: ReadonlyArray<Rbac.Permission> = [
  ...[ServerlessCluster, Branch, ServerlessImport, Export].map(Rbac.write),
  Rbac.allow(Secret, ["get"]),
]

const notFound = (kind: string, name: string) =>
  new Refusal({ code: "NOT_FOUND", message: `${kind} ${name} does not exist` })

const resetBranch = method(
  Schema.Struct({ ...Name.fields, parentTime: Schema.optional(Schema.String) }),
  Effect.fnUntraced(function* ({ parentTime = null, ...ref }, call) {
    yield* call.authorize({ verb: "patch", resource: Branch, ...ref })
    const kube = yield* Kube
    const raise = Effect.gen(function* () {
      const branch = yield* kube.live.get(Branch, ref)
      if (!branch) return yield* notFound(Branch.kind, ref.name)
      return yield* kube.patch(Branch, branch, { spec: { resetRevision: branch.spec.resetRevision + 1, parentTime } })
    })
    // Its controller writes the status meanwhile.
    return yield* Effect.retry(raise, { while: isConflict, times: 4 })
  }),
)

const getConnection = method(
  Schema.Struct({ ...Name.fields, branch: Schema.optional(Schema.Boolean) }),
  Effect.fnUntraced(function* ({ branch, ...ref }, call) {
    const [{ live }, resource] = [yield* Kube, branch ? Branch : ServerlessCluster]
    yield* call.authorize({ verb: "get", resource, ...ref })
    const tenant: Tenant | undefined = yield* branch ? live.get(Branch, ref) : live.get(ServerlessCluster, ref)
    if (!tenant) return yield* notFound(resource.kind, ref.name)
    const unready = new Refusal({
      code: "FAILED_PRECONDITION",
      message: `${resource.kind} ${ref.name} is not ready yet`,
    })
    const { binding } = tenant.status
    if (!binding) return yield* unready
    const where = { namespace: ref.namespace, name: binding.name }
    yield* call.authorize({ verb: "get", resource: Secret, ...where })
    const secret = yield* live.get(Secret, where)
    if (!secret) return yield* unready
    const [host, port, username, password, ca, httpHost] = [
      "host",
      "port",
      "username",
      "password",
      "ca.crt",
      "http-host",
    ].map((key) => secretValue(secret, key))
    return { host, port: Number(port), username, password, ca, httpHost }
  }),
)

const limits = ["connections", "request_units_per_second", "request_units_per_month"].map((name) => `limits.${name}`)

export const methods: Methods<Kube> = {
  CreateCluster: create(ServerlessCluster),
  GetCluster: get(ServerlessCluster),
  ListClusters: list(ServerlessCluster),
  UpdateCluster: update(ServerlessCluster, [...limits, "password_revision"]),
  DeleteCluster: remove(ServerlessCluster),
  CreateBranch: create(Branch),
  GetBranch: get(Branch),
  ListBranches: list(Branch),
  UpdateBranch: update(Branch, ["password_revision"]),
  ResetBranch: resetBranch,
  DeleteBranch: remove(Branch),
  GetConnection: getConnection,
  CreateImport: create(ServerlessImport),
  GetImport: get(ServerlessImport),
  ListImports: list(ServerlessImport),
  DeleteImport: remove(ServerlessImport),
  CreateExport: create(Export),
  GetExport: get(Export),
  ListExports: list(Export),
  DeleteExport: remove(Export),
}
