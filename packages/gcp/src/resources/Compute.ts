import {
  type Claim,
  type CloudCall,
  type CloudResource,
  type IdOf,
  Operation,
  type Progress,
  type Update,
} from "@infra/core"
import { Effect, Schema } from "effect"
import type { ComputeClients, GaxCall } from "../Clients.js"
import { errorOf, Refusal } from "../Errors.js"
import { descriptionOf, tagInDescription } from "../Marks.js"
import { decoded, type Send, unlessGone } from "../Service.js"
import type { Session } from "../Session.js"

const { Array: List, Number: Numeric, String: Text, Struct, optionalWith } = Schema
const maybe = <A>(schema: Schema.Schema<A>) => optionalWith(schema, { nullable: true })

const ComputeOperation = Struct({
  name: Text,
  status: Text,
  region: maybe(Text),
  httpErrorStatusCode: maybe(Numeric),
  error: maybe(Struct({ errors: List(Struct({ code: Text, message: Text })) })),
})

/** A change that has ended well, or else the operation that will tell. */
export type Started = CloudCall<Operation | undefined>

/** References come back as URLs. This is the part that is the same in every form. */
export const pathOf = (reference: string | null | undefined): string =>
  reference?.replace(/^.*?(?=projects\/)/, "") ?? ""

export const networkPath = (project: string, name: string): string => `projects/${project}/global/networks/${name}`

export const regionalPath = ({ project }: Session, region: string, rest: string): string =>
  `projects/${project}/regions/${region}/${rest}`

/** `DONE` says only that it has ended. */
const progressIn = ({ name, status, error, httpErrorStatusCode }: typeof ComputeOperation.Type): Progress => {
  if (status !== "DONE") return "Running"
  const { code: reason = "", message = "" } = error?.errors[0] ?? {}
  if (!reason && !httpErrorStatusCode) return "Done"
  return errorOf(name, new Refusal({ status: httpErrorStatusCode || 400, reason, message }))
}

const started = (answer: CloudCall<unknown>): Started =>
  Effect.map(decoded(ComputeOperation)(answer), (operation) => {
    const region = operation.region?.split("/").at(-1)
    return progressIn(operation) === "Done" ? undefined : new Operation(`${region || "global"}/${operation.name}`)
  })

/** A resource's `progress`. */
export const progressOf =
  ({ compute, project }: Session) =>
  (name: string): CloudCall<Progress> => {
    const [region, operation] = name.split("/")
    const answer =
      region === "global"
        ? compute("globalOperations").read("globalOperations.get", (client, call) =>
            client.get({ project, operation }, call),
          )
        : compute("regionOperations").read("regionOperations.get", (client, call) =>
            client.get({ project, region, operation }, call),
          )
    return Effect.map(answer, ([found]) => found).pipe(
      decoded(ComputeOperation),
      unlessGone,
      Effect.map((found) => (found ? progressIn(found) : "Forgotten")),
    )
  }

/** One resource, or undefined if there is none. */
export const get = <Name extends keyof ComputeClients, A>(
  session: Session,
  collection: Name,
  send: Send<ComputeClients[Name], GaxCall, readonly [A, ...ReadonlyArray<unknown>]>,
): CloudCall<A | undefined> =>
  unlessGone(
    session.compute(collection).read(`${collection}.get`, async (client, call) => (await send(client, call))[0]),
  )

/** Asks for a change. */
export const start = <Name extends keyof ComputeClients>(
  session: Session,
  collection: Name,
  verb: string,
  send: Send<ComputeClients[Name], GaxCall, readonly [{ readonly latestResponse: unknown }, ...ReadonlyArray<unknown>]>,
): Started =>
  started(
    session
      .compute(collection)
      .change(`${collection}.${verb}`, async (client, call) => (await send(client, call))[0].latestResponse),
  )

/** The SDK leaves an empty list out of a patch, so it can't clear one. */
export const patch = (session: Session, path: string, fields: object): Started =>
  started(session.rest.compute.change(`${path.split("/").at(-2)}.update`, (send) => send("PATCH", path, fields)))

/** Deletes anything, even what the SDK has no client for. */
export const remove = (session: Session, path: string): Started =>
  unlessGone(started(session.rest.compute.change(`${path.split("/").at(-2)}.delete`, (send) => send("DELETE", path))))

/** The form in which Compute Engine takes a `requestId`. */
export const asUuid = (request: string): string => request.replace(/^(.{8})(.{4}).(.{3}).(.{3})/, "$1-$2-4$3-8$4-")

interface Draft {
  readonly name: string
  readonly description: string
}

/** A resource of Compute Engine. Its id is its name, and its description holds the owner tag, for lack of labels. */
export const resource = <A extends { readonly description?: string | null | undefined }>(
  session: Session,
  traits: Pick<CloudResource, "purpose" | "noun" | "wanted"> & {
    /** Default: the claim's name. */
    readonly nameOf?: (claim: Claim) => string
    readonly get: (name: string) => CloudCall<A | undefined>
    readonly insert: (draft: Draft, requestId: string, idOf: IdOf) => Started
    readonly updates?: (current: A, name: string, idOf: IdOf) => ReadonlyArray<Update>
    readonly delete: (name: string) => Started
  },
): CloudResource => {
  const { purpose, noun, wanted, nameOf = ({ name }) => name, updates = () => [] } = traits
  return {
    purpose,
    noun,
    wanted,
    consistencyWindow: session.consistencyWindow,
    uniqueName: true,
    holdsData: false,
    progress: progressOf(session),
    observe: (claim) => {
      const id = nameOf(claim)
      const found = (current: A) => ({
        id,
        tag: tagInDescription(current.description),
        updates: (idOf: IdOf) => Effect.sync(() => updates(current, id, idOf)),
        delete: unlessGone(traits.delete(id)),
      })
      return Effect.map(traits.get(id), (current) => (current ? [found(current)] : []))
    },
    create: (claim, idOf, request) => {
      const id = nameOf(claim)
      const insert = traits.insert({ name: id, description: descriptionOf(claim) }, asUuid(request), idOf)
      return Effect.map(insert, (operation) => (operation ? { id, operation } : id))
    },
  }
}
