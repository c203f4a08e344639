import { Effect, Exit, Scope } from "effect"
import { OAuth2Client } from "google-auth-library"
import { afterAll, expect } from "vitest"
import * as Gcp from "../src/gcp/Gcp.js"

process.env.METADATA_SERVER_DETECTION = "none"

export const region = "us-west1"

const clientWith = (token: string): OAuth2Client => {
  const client = new OAuth2Client()
  client.setCredentials({ access_token: token })
  return client
}

export interface Operation {
  readonly name?: string
  readonly status?: string
  readonly selfLink?: string
  readonly error?: { readonly errors: ReadonlyArray<{ readonly code: string; readonly message: string }> }
}

/** Plain requests to Compute, for what the SDK would not send or what only sets the scene. `~` is the region. */
interface Project {
  readonly project: string
  readonly path: (rest: string) => string
  readonly call: (verb: string, rest: string, body?: object) => Promise<Operation>
  readonly make: (collection: string, body: object) => Promise<void>
  /** With a subnetwork of the same name. */
  readonly network: (name: string, range: string) => Promise<void>
}

interface Emulator {
  readonly inProject: (project: string) => Project
  /** Waits for an operation, and gives `DONE` or its error. */
  readonly outcome: (operation: Operation) => Promise<string | undefined>
  readonly gcp: Gcp.Gcp["Type"]
  /** For the clients that are built on gax. */
  readonly options: {
    readonly apiEndpoint: string
    readonly port: number
    readonly protocol: string
    readonly fallback: true
    readonly projectId: string
    readonly authClient: OAuth2Client
  }
  /** A plain request, such as `GET /dns/v1/...`. */
  readonly send: <A = Record<string, unknown>>(route: string, data?: object, token?: string) => Promise<A>
  /** The ids in the inventory that belong to a project. */
  readonly ids: (project: string) => Promise<ReadonlyArray<string>>
}

/** The emulator, until the file's tests have run. */
export const start = async (): Promise<Emulator> => {
  const scope = Effect.runSync(Scope.make())
  afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))
  const gcp = await Effect.runPromise(Scope.extend(Gcp.start(), scope))
  const { hostname: apiEndpoint, port } = new URL(gcp.endpoint)
  const authClient = clientWith("dummy")

  const send = async <A>(route: string, data?: object, token = "dummy") => {
    const [method, path] = route.split(" ")
    return (await clientWith(token).request<A>({ method, url: gcp.endpoint + path, data })).data
  }
  const outcome: Emulator["outcome"] = async ({ selfLink = "" }) => {
    const { error, status } = await send<Operation>(`POST ${new URL(selfLink).pathname}/wait`)
    return error?.errors.map(({ code, message }) => `${code} ${message}`).join() ?? status
  }
  const inProject = (project: string): Project => {
    const path = (rest: string) => `projects/${project}/${rest.replace(/^~/, `regions/${region}`)}`
    const call: Project["call"] = (verb, rest, body) => send(`${verb} /compute/v1/${path(rest)}`, body)
    const make: Project["make"] = async (rest, body) =>
      expect(await outcome(await call("POST", rest, body))).toBe("DONE")
    const network: Project["network"] = async (name, ipCidrRange) => {
      await make("global/networks", { name, autoCreateSubnetworks: false })
      await make("~/subnetworks", { name, network: `global/networks/${name}`, ipCidrRange })
    }
    return { project, path, call, make, network }
  }
  return {
    gcp,
    options: {
      apiEndpoint,
      port: Number(port),
      protocol: "http",
      fallback: true,
      projectId: "sandbox-project",
      authClient,
    },
    send,
    outcome,
    inProject,
    ids: async (id) => (await Effect.runPromise(gcp.list)).filter(({ account }) => account === id).map(({ id }) => id),
  }
}

/** The status with which a call is refused, and what the error says. */
export const refusal = (call: Promise<unknown>): Promise<string> =>
  call.then(
    () => "none",
    (error: Error & { code?: number; errors?: unknown; response?: { data?: unknown } }) =>
      `${error.code} ${error.message} ${JSON.stringify(error.errors ?? error.response?.data)}`.replace(/\s+/g, " "),
  )
