import { readFile } from "node:fs/promises"
import * as path from "node:path"
import { S3Compatible } from "@infra/aws"
import { Http, messageOf } from "@infra/core/internal"
import { GatewayController } from "@infra/gateway"
import { ManagementApi, Manager } from "@infra/serverless"
import { Effect, Layer, Redacted } from "effect"
import { invalid, type Settings } from "../Config.js"
import type { Flags } from "../Flags.js"
import * as Layers from "../Layers.js"
import { ownNamespace } from "../Leadership.js"
import { variable } from "../Overrides.js"
import { StartupError } from "../StartupError.js"
import type { Role } from "./Roles.js"

/** The section `serverless`, with what only this role insists on. */
const settingsOf = ({ serverless }: Settings, { config }: Flags) =>
  Effect.gen(function* () {
    const { bindAddress: address = { port: 9090 }, certDir, advertiseAddress, gateway, ...rest } = serverless ?? {}
    const missing = (key: string) => invalid(config, `serverless.${key}: is missing`)
    if (address === "off")
      return yield* invalid(config, "serverless.bindAddress: is 0, so no gateway could wake a tenant")
    if (!certDir) return yield* missing("certDir")
    if (!advertiseAddress) return yield* missing("advertiseAddress")
    if (!gateway?.image) return yield* missing("gateway.image")
    const account = {
      namespace: gateway.namespace ?? (yield* ownNamespace),
      name: gateway.serviceAccount ?? "infra-provider-gateway",
    }
    return { ...rest, address, certDir, advertiseAddress, image: gateway.image, account }
  })

const authorityIn = (certDir: string) => {
  const file = path.join(certDir, "ca.crt")
  return Effect.tryPromise({
    try: () => readFile(file, "utf8"),
    catch: (error) => new Error(`cannot read ${file}: ${messageOf(error)}`),
  })
}

const receiversOf = ({ serverless }: Settings) =>
  Effect.gen(function* () {
    const { alertmanagerUrl, webhookUrl, token: written } = serverless?.notifier ?? {}
    const given = yield* variable("NOTIFIER_TOKEN")
    const token = given ? Redacted.make(given.trim()) : written
    const urls = [
      ["alertmanager", alertmanagerUrl],
      ["webhook", (yield* variable("NOTIFIER_WEBHOOK_URL"))?.trim() || webhookUrl],
    ] as const
    return yield* Effect.forEach(
      urls.filter(([, url]) => url),
      ([kind, url = ""]) => Effect.map(Http.urlOf(`the notifier's ${kind}`, url), (url) => ({ kind, url, token })),
    )
  }).pipe(Effect.mapError(misconfigured))

const misconfigured = ({ message }: Error) => new StartupError({ message, remedy: "Check serverless in the config" })

export const role: Role = {
  permissions: [...Manager.permissions, ...ManagementApi.permissions, ...GatewayController.permissions],
  serve: (settings, flags) =>
    Layer.unwrapEffect(
      Effect.gen(function* () {
        const { account: gatewayAccount, workload: given, ...options } = yield* settingsOf(settings, flags)
        // A standby must not find these faults only when it is elected.
        yield* Effect.zipRight(Effect.mapError(authorityIn(options.certDir), misconfigured), receiversOf(settings))
        const workload =
          given && given.bindAddress !== "off"
            ? {
                address: given.bindAddress,
                certDir: given.certDir,
                clientCa: yield* Effect.mapError(authorityIn(given.certDir), misconfigured),
              }
            : undefined
        return Layer.mapError(ManagementApi.layer({ ...options, gatewayAccount, workload }), misconfigured)
      }),
    ).pipe(Layer.provide(S3Compatible.layer)),
  lead: (settings, flags) =>
    Layer.unwrapEffect(
      Effect.zipWith(settingsOf(settings, flags), receiversOf(settings), (options, receivers) => {
        const { image, account, advertiseAddress: managerAddress, certDir } = options
        return Layer.merge(
          Manager.layer({ ...options, receivers }),
          GatewayController.layer({ image, account, managerAddress, managerCa: authorityIn(certDir) }),
        )
      }),
    ).pipe(Layer.provide(Layers.forPods(settings))),
}
