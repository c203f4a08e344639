import { posix } from "node:path"
import type { iam_v1 } from "@googleapis/iam"
import {
  type Claim,
  type CloudAccount,
  type CloudCall,
  CloudError,
  type CloudResource,
  type Found,
  Json,
  Operation,
  type Progress,
  type Update,
} from "@infra/core"
import { Driver } from "@infra/core/internal"
import { Array as Arrays, Effect } from "effect"
import type { ApiCall } from "../Clients.js"
import { errorOf, Refusal } from "../Errors.js"
import { descriptionOf, tagInDescription } from "../Marks.js"
import { unlessGone } from "../Service.js"
import type { Session } from "../Session.js"

type Pools = iam_v1.Resource$Projects$Locations$Workloadidentitypools

const providerId = "data-plane"
const attributeMapping = { "google.subject": "assertion.sub" }

export const parentOf = ({ projectNumber }: Session): string => `projects/${projectNumber}/locations/global`

/** Each issuer has a pool to itself, since two clusters give their service accounts the same names. */
const poolIdOf = (issuer: string) => `infra-${Json.digest(issuer).slice(0, 26)}`

const pathOf = (session: Session, issuer: string): string =>
  `${parentOf(session)}/workloadIdentityPools/${poolIdOf(issuer)}`

/** A subject of this issuer, as a policy names it. */
export const principalOf = (session: Session, issuer: string, subject: string): string =>
  `principal://iam.googleapis.com/${pathOf(session, issuer)}/subject/${subject}`

/** Google's SDKs take all this from a file, which holds no secret. */
export const federationOf =
  (session: Session): CloudAccount["federation"] =>
  ({ identity, issuer, tokenFile }) => {
    const provider = `//iam.googleapis.com/${pathOf(session, issuer)}/providers/${providerId}`
    const configuration = {
      type: "external_account",
      audience: provider,
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
      token_url: "https://sts.googleapis.com/v1/token",
      credential_source: { file: tokenFile, format: { type: "text" } },
      service_account_impersonation_url: `https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/${identity}:generateAccessToken`,
    }
    const file = "credentials.json"
    return {
      audience: `https:${provider}`,
      variables: { GOOGLE_APPLICATION_CREDENTIALS: posix.join(posix.dirname(tokenFile), file) },
      files: { [file]: JSON.stringify(configuration) },
    }
  }

/** These operations fail with gRPC's codes. */
const statuses: Readonly<Record<number, number>> = {
  3: 400,
  5: 404,
  6: 409,
  7: 403,
  8: 429,
  9: 400,
  10: 409,
  11: 400,
  16: 401,
}

const progressIn = ({ name, done, error }: iam_v1.Schema$Operation): Progress => {
  if (!error) return done ? "Done" : "Running"
  return errorOf(
    `${name}`,
    new Refusal({ status: statuses[error.code ?? 0] ?? 500, reason: "", message: error.message ?? "" }),
  )
}

const read = <A>({ iam }: Session, action: string, send: (pools: Pools, call: ApiCall) => Promise<{ data: A }>) =>
  iam.read(action, async ({ projects }, call) => (await send(projects.locations.workloadIdentityPools, call)).data)

const start = (
  { iam }: Session,
  action: string,
  send: (pools: Pools, call: ApiCall) => Promise<{ data: iam_v1.Schema$Operation }>,
) =>
  Effect.map(
    iam.change(action, async ({ projects }, call) => (await send(projects.locations.workloadIdentityPools, call)).data),
    (operation) => (progressIn(operation) === "Done" ? undefined : new Operation(operation.name ?? "")),
  ).pipe(
    // An operation whose reply was lost can end between our look at the state and this call.
    Effect.mapError((error) =>
      error.cause instanceof Refusal && error.cause.reason === "FAILED_PRECONDITION"
        ? new CloudError({ kind: "Unsettled", message: error.message, cause: error.cause })
        : error,
    ),
  )

/** The pool believes one provider, for our issuer. Any other could vouch for the same subjects. */
const providerUpdates = (session: Session, parent: string, issuer: string): CloudCall<ReadonlyArray<Update>> =>
  Effect.gen(function* () {
    const name = `${parent}/providers/${providerId}`
    const all = yield* Driver.allPages(
      (pageToken: string | undefined) =>
        read(session, "workloadIdentityPoolProviders.list", ({ providers }, call) =>
          providers.list({ parent, showDeleted: true, pageToken }, call),
        ),
      (page) => page.nextPageToken ?? undefined,
      (page) => page.workloadIdentityPoolProviders,
    )
    const update = (description: string, verb: string, send: Parameters<typeof start>[2]) => ({
      description,
      apply: start(session, `workloadIdentityPoolProviders.${verb}`, send),
    })
    const [others, [own]] = Arrays.partition(all, (provider) => provider.name?.endsWith(`/${providerId}`) === true)
    const removals = others
      .filter(({ state }) => state !== "DELETED")
      .map((other) =>
        update(`delete the provider ${other.name}`, "delete", ({ providers }, call) =>
          providers.delete({ name: other.name ?? "" }, call),
        ),
      )
    const requestBody = { attributeMapping, oidc: { issuerUri: issuer } }
    if (!own) {
      const request = { parent, workloadIdentityPoolProviderId: providerId, requestBody }
      return [
        ...removals,
        update(`make it believe ${issuer}`, "create", ({ providers }, call) => providers.create(request, call)),
      ]
    }
    const { state, disabled, attributeCondition, oidc } = own
    const restore = update("restore its provider", "undelete", ({ providers }, call) =>
      providers.undelete({ name, requestBody: {} }, call),
    )
    const updateMask = "attributeMapping,attributeCondition,disabled,oidc"
    const reset = update(`make it believe just ${issuer}`, "update", ({ providers }, call) =>
      providers.patch({ name, updateMask, requestBody }, call),
    )
    const isAltered = disabled || attributeCondition || oidc?.jwksJson || oidc?.allowedAudiences?.length
    const isRight = !isAltered && oidc?.issuerUri === issuer && Json.equals(own.attributeMapping, attributeMapping)
    return [...removals, ...(state === "DELETED" ? [restore] : []), ...(isRight ? [] : [reset])]
  })

/** A workload identity pool. A deleted one keeps its name for 30 days, and can be brought back meanwhile. */
export const make = (session: Session, issuer: string): CloudResource => {
  const wanted = pathOf(session, issuer)

  const found = (name: string, { description, state, disabled }: iam_v1.Schema$WorkloadIdentityPool): Found => {
    const remove = unlessGone(
      start(session, "workloadIdentityPools.delete", (pools, call) => pools.delete({ name }, call)),
    )
    const restore = start(session, "workloadIdentityPools.undelete", (pools, call) =>
      pools.undelete({ name, requestBody: {} }, call),
    )
    const enable = start(session, "workloadIdentityPools.update", (pools, call) =>
      pools.patch({ name, updateMask: "disabled", requestBody: { disabled: false } }, call),
    )
    // A data plane that is made again has a new issuer, and nobody should go on believing the old one.
    const first =
      (name !== wanted && {
        description: `delete it, to make way for ${wanted}`,
        apply: Effect.flatMap(remove, again),
      }) ||
      (state === "DELETED" && { description: "restore it", apply: Effect.flatMap(restore, again) }) ||
      (disabled && { description: "enable it", apply: Effect.flatMap(enable, again) })
    return {
      id: name,
      tag: tagInDescription(description),
      leaving: state === "DELETED",
      updates: () => (first ? Effect.succeed([first]) : providerUpdates(session, name, issuer)),
      delete: remove,
    }
  }

  const look = (name: string) =>
    Effect.map(
      unlessGone(read(session, "workloadIdentityPools.get", (pools, call) => pools.get({ name }, call))),
      (pool) => (pool && (name === wanted || pool.state !== "DELETED") ? [found(name, pool)] : []),
    )

  const create = (claim: Claim) => {
    const request = {
      parent: parentOf(session),
      workloadIdentityPoolId: poolIdOf(issuer),
      requestBody: { description: descriptionOf(claim) },
    }
    return start(session, "workloadIdentityPools.create", (pools, call) => pools.create(request, call))
  }

  return {
    purpose: "identity-provider",
    noun: "workload identity pool",
    wanted: [issuer, attributeMapping],
    consistencyWindow: session.consistencyWindow,
    uniqueName: true,
    holdsData: false,
    progress: (name) =>
      read(session, "operations.get", ({ operations }, call) => operations.get({ name }, call)).pipe(
        unlessGone,
        Effect.map((operation) => (operation ? progressIn(operation) : "Forgotten")),
      ),
    observe: (_, recordedId = wanted) =>
      Effect.map(Effect.forEach(new Set([wanted, recordedId]), look), Arrays.flatten),
    create: (claim) => Effect.map(create(claim), (operation) => (operation ? { id: wanted, operation } : wanted)),
  }
}

/** More is to be done after this change, so the resource must be looked at anew even if the change has ended already. */
const again = (operation: Operation | undefined) =>
  operation
    ? Effect.succeed(operation)
    : new CloudError({ kind: "Unsettled", message: "The workload identity pool has just changed" })
