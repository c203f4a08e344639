import { randomUUID } from "node:crypto"
import { STATUS_CODES } from "node:http"
import { type Call, timestampOf } from "../Api.js"
import { caught, invalid, notFound, Refusal, refuse } from "../Refusal.js"
import { newId } from "../Values.js"
import { pathOf, type Resource, type Store, scopeOf } from "./Store.js"

const durationMillis = 100

/** A write that has been accepted. */
export interface Work {
  readonly type: string
  readonly target: Resource
  /** The networks in which it is the one peering or route operation that may run. */
  readonly networks?: ReadonlyArray<string> | undefined
  /** What shows at once. If this throws, the operation ends with that error. */
  readonly begin?: () => void
  /** What shows at the end. If this throws, the operation ends with that error. */
  readonly finish?: () => void
}

interface Operation {
  readonly name: string
  readonly selfLink: string
  readonly status: "RUNNING" | "DONE"
}

interface Running {
  readonly operation: Operation
  readonly work: Work
  readonly due: number
  readonly isHeld: () => boolean
  readonly error: Refusal | undefined
}

const codes: Readonly<Record<string, string>> = { invalid: "INVALID_FIELD_VALUE", notFound: "RESOURCE_NOT_FOUND" }

const failureOf = ({ status, reason, message, details }: Refusal) => {
  const code = codes[reason] ?? reason.replace(/[A-Z]/g, "_$&").toUpperCase()
  return {
    error: { errors: [{ code, message, errorDetails: details }] },
    httpErrorStatusCode: status,
    httpErrorMessage: STATUS_CODES[status]?.toUpperCase(),
  }
}

const internalError = () =>
  new Refusal({ status: 503, reason: "internalError", message: "Internal error. Please try again." })

export const locationOf = (scope: string): { readonly region?: string; readonly zone?: string } => {
  if (scope.includes("/zones/")) return { zone: scope }
  return scope.includes("/regions/") ? { region: scope } : {}
}

export class Operations {
  private readonly operations = new Map<string, Operation>()
  private readonly running = new Set<Running>()
  private readonly requests = new Map<string, string>()

  constructor(
    private readonly store: Store,
    private readonly afterEach: () => void,
  ) {}

  get(url: string): Operation {
    return this.operations.get(url) ?? refuse(notFound(`The resource '${pathOf(url)}' was not found`))
  }

  in(scope: string): ReadonlyArray<Operation> {
    return [...this.operations.values()].filter(({ selfLink }) => scopeOf(selfLink) === scope)
  }

  /** Forgets the record, as Google does after a while. The work goes on. */
  delete(url: string): void {
    this.operations.delete(this.get(url).selfLink)
  }

  /** A repeated `requestId` gives the first operation again, even a failed one, and `plan` is not asked. */
  start(call: Call, url: string, plan: () => Work): Operation {
    const requestId = call.query.get("requestId") ?? undefined
    if (
      requestId !== undefined &&
      (!/^\w{8}(-\w{4}){3}-\w{12}$/.test(requestId) || !/^(?=.*[^0-])[-\da-f]+$/i.test(requestId))
    ) {
      throw invalid(`Invalid value for field 'requestId': '${requestId}'. It must be a UUID other than zero.`)
    }
    const request = `${url} ${requestId}`
    const earlier = this.operations.get(this.requests.get(request) ?? "")
    if (earlier) return earlier

    const work = plan()
    const name = `operation-${call.now}-${randomUUID().slice(0, 23)}`
    const scope = scopeOf(work.target.selfLink)
    const operation = {
      kind: "compute#operation",
      id: newId(),
      name,
      selfLink: `${scope}/operations/${name}`,
      ...locationOf(scope),
      operationType: work.type,
      clientOperationId: requestId,
      targetLink: work.target.selfLink,
      targetId: work.target.id,
      user: call.email,
      status: "RUNNING" as const,
      progress: 0,
      insertTime: timestampOf(call.now),
      startTime: timestampOf(call.now),
    }
    const error = call.fate.fails ? internalError() : (caught(() => work.begin?.()) ?? undefined)
    if (!error) this.store.busy.set(work.target.selfLink, work.type)
    this.operations.set(operation.selfLink, operation)
    this.running.add({ operation, work, error, due: call.now + durationMillis, isHeld: call.fate.isHeld })
    if (requestId) this.requests.set(request, operation.selfLink)
    return operation
  }

  /** Refuses while a peering or route operation runs in any of these networks. Routes do not wait for each other. */
  checkIdle(networks: ReadonlyArray<string>, wanted: "peering" | "route"): void {
    for (const { work } of this.running) {
      const other = work.type.endsWith("Peering") ? "peering" : "route"
      if (other === "route" && wanted === "route") continue
      if (!work.networks?.some((network) => networks.includes(network))) continue
      const message = `There is a ${other} operation in progress on the local or peer network. Try again later.`
      throw invalid(message, "badRequest")
    }
  }

  settle(now: number): void {
    for (const each of this.running) {
      if (each.due > now || each.isHeld()) continue
      const { operation, work } = each
      this.running.delete(each)
      if (!each.error) this.store.busy.delete(work.target.selfLink)
      const error = each.error ?? caught(() => work.finish?.())
      this.afterEach()
      const end = { status: "DONE" as const, progress: 100, endTime: timestampOf(now), ...(error && failureOf(error)) }
      if (this.operations.has(operation.selfLink)) this.operations.set(operation.selfLink, { ...operation, ...end })
    }
  }
}
