/**
 * Keeps the webhooks' certificate in a Secret, and its CA in the webhook configurations. Every host does this, leader
 * or not, since the leader's own writes need the webhooks. Each write is conditional, so one of several wins.
 */

import {
  ApiError,
  Kind,
  Kube,
  type KubeClient,
  type KubeError,
  Rbac,
  Secret,
  secretData,
  secretValue,
} from "@infra/core"
import { CertificateError, type KeyPair } from "@infra/webhooks"
import { Array as Arrays, Clock, Duration, Effect, Schema } from "effect"
import { bundleOf, flawOf, hostsOf, issue, type Material } from "./Material.js"

interface Options {
  readonly namespace: string
  readonly secret: string
  /** The name of both webhook configurations. */
  readonly configurations: string
  /** The names and addresses by which the API server calls the webhooks. */
  readonly hosts: ReadonlyArray<string>
}

/** A patch replaces the whole list of webhooks, so all of their fields are kept. */
const rest = { key: Schema.String, value: Schema.Unknown }
const Webhook = Schema.Struct({ clientConfig: Schema.Struct({ caBundle: Schema.optional(Schema.String) }, rest) }, rest)

const configurationKinds = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"].map((kind) =>
  Kind.make({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind,
    scope: "Cluster",
    statusSubresource: false,
    schema: Schema.Struct({ webhooks: Schema.optionalWith(Schema.Array(Webhook), { default: () => [] }) }),
  }),
)

/** All but the create can be limited to the names in the options, which is why nothing is watched. */
export const permissions: ReadonlyArray<Rbac.Permission> = [
  Rbac.allow(Secret, ["get", "create", "patch"]),
  ...configurationKinds.map((kind) => Rbac.allow(kind, ["get", "patch"])),
]

/** For how long a CA must have been trusted before it is relied on, since API servers hear of it a moment later. */
const settling = Duration.toMillis("5 seconds")
/** And before the others are dropped. Every host that can reach the API server has long since left them. */
const overlap = Duration.toMillis("10 minutes")

const materialOf = (secret: Secret | undefined): Material => ({
  cert: secretValue(secret, "tls.crt") ?? "",
  key: secretValue(secret, "tls.key") ?? "",
  ca: secretValue(secret, "ca.crt") ?? "",
})

const ensureMaterial = (kube: KubeClient, { namespace, secret: name, hosts }: Options, now: number) =>
  Effect.gen(function* () {
    const secret = yield* kube.live.get(Secret, { namespace, name })
    const stored = materialOf(secret)
    const flaw = flawOf(stored, hosts, now)
    if (!flaw) return stored
    const issued = yield* issue(Arrays.union(hosts, hostsOf(stored)), now)
    const data = secretData({ "tls.crt": issued.cert, "tls.key": issued.key, "ca.crt": issued.ca })
    yield* secret ? kube.patch(Secret, secret, { data }) : kube.create(Secret, { metadata: { namespace, name }, data })
    yield* Effect.logInfo(`Issued a webhook certificate into the Secret ${namespace}/${name}, since ${flaw}`)
    return issued
  })

const bundleIn = ({ clientConfig }: typeof Webhook.Type): string =>
  Buffer.from(clientConfig.caBundle ?? "", "base64").toString()

/** A configuration that is not there calls nobody, and so needs no CA until it comes. */
const readConfigurations = (kube: KubeClient, name: string) =>
  Effect.forEach(configurationKinds, (kind) =>
    Effect.map(kube.live.get(kind, { name }), (object) => (object ? [{ kind, object }] : [])),
  ).pipe(Effect.map(Arrays.flatten))

type Configuration = Effect.Effect.Success<ReturnType<typeof readConfigurations>>[number]

const publish = (kube: KubeClient, { kind, object }: Configuration, bundle: string) => {
  if (object.webhooks.every((webhook) => bundleIn(webhook) === bundle)) return Effect.void
  const caBundle = Buffer.from(bundle).toString("base64")
  const webhooks = object.webhooks.map((webhook) => ({
    ...webhook,
    clientConfig: { ...webhook.clientConfig, caBundle },
  }))
  const logged = Effect.logInfo(`Updated caBundle in the ${kind.kind} ${object.metadata.name}`)
  return Effect.zipRight(kube.patch(kind, object, { webhooks }), logged)
}

/** Another host was first, or the object has just gone. */
const lostRace = (error: KubeError): boolean => error instanceof ApiError && [404, 409].includes(error.code)

/** Gives an effect to run every few seconds. It puts right what is due or missing, and gives the pair to serve. */
export const make = (options: Options): Effect.Effect<Effect.Effect<KeyPair, CertificateError>, never, Kube> =>
  Effect.map(Kube, (kube) => {
    let serving: Material | undefined
    let trusted: { readonly ca: string; readonly since: number } | undefined
    const trustedFor = ({ ca }: Material, now: number) => (trusted?.ca === ca ? now - trusted.since : 0)

    const tend = Effect.gen(function* () {
      const now = yield* Clock.currentTimeMillis
      // In this order the Secret is at least as new as the bundles, so a newer CA is never dropped for an older one.
      const configurations = yield* readConfigurations(kube, options.configurations)
      const latest = yield* ensureMaterial(kube, options, now)
      const present = configurations.flatMap(({ object }) => object.webhooks.map(bundleIn))
      const others = trustedFor(latest, now) < overlap ? [...present, serving?.ca ?? ""] : []
      const bundle = bundleOf(...others, latest.ca)
      for (const configuration of configurations) yield* publish(kube, configuration, bundle)

      if (trusted?.ca !== latest.ca) trusted = { ca: latest.ca, since: now }
      if (!serving || trustedFor(latest, now) >= settling) serving = latest
      return { cert: serving.cert, key: serving.key }
    })

    const failure = (problem: string) =>
      new CertificateError({
        message: `cannot keep the webhook certificate in ${options.namespace}/${options.secret}: ${problem}`,
      })
    return tend.pipe(
      Effect.retry({ while: lostRace, times: 5 }),
      Effect.mapError(({ message }) => failure(message)),
      Effect.timeoutFail({ duration: "1 minute", onTimeout: () => failure("the API server did not answer") }),
      Effect.withTracerEnabled(false),
    )
  })
