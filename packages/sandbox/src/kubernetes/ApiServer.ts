import { randomUUID } from "node:crypto"
import * as path from "node:path"
import { Kube, type KubeClient } from "@infra/core/kube"
import { Effect, type Scope } from "effect"
import { Programs } from "../programs/Programs.js"
import type { SandboxError } from "../SandboxError.js"
import { Directory, remove, write } from "../system/Directory.js"
import * as Http from "../system/Http.js"
import * as Pki from "../system/Pki.js"
import * as Processes from "../system/Processes.js"
import * as Slots from "../system/Slots.js"
import { loopback, reservePort } from "../system/Sockets.js"
import { Etcd } from "./Etcd.js"
import * as KubeconfigFile from "./KubeconfigFile.js"

/** What a cluster keeps while its API server is stopped: address, keys and data. */
export interface Identity {
  readonly name: string
  readonly directory: string
  readonly url: string
  readonly authority: Pki.Authority
  /** An administrator's token, and a kubeconfig file with it. */
  readonly token: string
  readonly kubeconfig: string
  readonly flags: ReadonlyArray<string>
}

export interface ApiServer extends Identity {
  readonly kube: KubeClient
  /** A raw request, by default as the administrator. */
  readonly send: (path: string, request?: Http.Request) => Effect.Effect<Http.Reply, SandboxError>
  /** Kills the process, and returns when another serves the same address and data. */
  readonly restart: Effect.Effect<void, SandboxError>
}

/** A new, empty cluster that is not running yet. Its files go with the scope. */
export const prepare = (name: string): Effect.Effect<Identity, SandboxError, Directory | Scope.Scope> =>
  Effect.gen(function* () {
    const directory = path.join((yield* Directory).run, name)
    yield* Effect.addFinalizer(() => Effect.ignoreLogged(remove(directory)))
    const file = (name: string, content: string) => write(path.join(directory, name), content)
    const port = yield* reservePort
    const url = `https://${loopback}:${port}`
    const authority = yield* Pki.authority("kube-apiserver")
    const serving = yield* authority.server
    const token = randomUUID()
    const signingKey = yield* file("service-accounts.key", yield* Pki.privateKey)
    const flags = Processes.flags({
      "secure-port": port,
      // A later cluster of the same name must not find this one's objects.
      "etcd-prefix": `/${name}/${randomUUID()}`,
      "tls-cert-file": yield* file("tls.crt", serving.cert),
      "tls-private-key-file": yield* file("tls.key", serving.key),
      "client-ca-file": yield* file("ca.crt", authority.cert),
      "token-auth-file": yield* file("tokens.csv", `${token},admin,admin,system:masters\n`),
      "service-account-issuer": url,
      "service-account-key-file": signingKey,
      "service-account-signing-key-file": signingKey,
    })
    const access = KubeconfigFile.render({ contexts: [name], url, ca: authority.cert, credentials: { token } })
    return { name, directory, url, authority, token, flags, kubeconfig: yield* file("kubeconfig", access) }
  })

const commonFlags = Processes.flags({
  "bind-address": loopback,
  "advertise-address": loopback,
  "endpoint-reconciler-type": "none",
  "authorization-mode": "RBAC",
  "allow-privileged": true,
  "service-cluster-ip-range": "100.64.0.0/16",
  // Nothing would lift the not-ready taint that this puts on each new Node.
  "disable-admission-plugins": "TaintNodesByCondition",
  // A Node's name is no host, and must never be looked up.
  "kubelet-preferred-address-types": "InternalIP",
  "enable-priority-and-fairness": false,
  profiling: false,
})

/** Go's collector then runs a third as often, which shortens a start noticeably on two cores. */
export const goVariables: Processes.Variables = { GOGC: "300" }

/** Runs the cluster's kube-apiserver until the scope closes. */
export const start = (
  identity: Identity,
): Effect.Effect<ApiServer, SandboxError, Directory | Programs | Etcd | Scope.Scope> =>
  Effect.gen(function* () {
    const ca = identity.authority.cert
    const headers = { authorization: `Bearer ${identity.token}` }
    const run = Effect.gen(function* () {
      const child = yield* Processes.start({
        name: `${identity.name}-apiserver`,
        program: (yield* Programs)("kube-apiserver"),
        args: [...commonFlags, ...identity.flags, `--etcd-servers=${(yield* Etcd).url}`],
        env: goVariables,
      })
      yield* child.ready(Http.isOk(`${identity.url}/readyz`, { ca, headers }))
      // The server makes this namespace a moment after it says that it is ready.
      yield* child.ready(Http.isOk(`${identity.url}/api/v1/namespaces/default`, { ca, headers }))
    })
    const slots = yield* Slots.make<void, Directory | Programs | Etcd>()
    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1)
    const restart = inTurn(Effect.zipRight(slots.close(identity.name), slots.ensure(identity.name, run)))
    yield* restart
    const endpoint = { server: new URL(identity.url), headers, tls: { ca, rejectUnauthorized: true } }
    const kube = yield* Kube.connect(
      { endpoint: Effect.succeed(endpoint), refused: () => Effect.void },
      { fieldManager: "infra-sandbox", cluster: identity.name },
    )
    const send: ApiServer["send"] = (path, request) =>
      Http.send(`${identity.url}${path}`, {
        ...request,
        ca,
        headers: { "content-type": "application/json", ...headers, ...request?.headers },
      })
    return { ...identity, kube, send, restart }
  })
