import { readFile } from "node:fs/promises"
import * as path from "node:path"
import { messageOf } from "@infra/core/internal"
import { GatewayController } from "@infra/gateway"
import { ManagementApi, Manager } from "@infra/serverless"
import { Effect, Layer } from "effect"
import { invalid, type Settings } from "../Config.js"
import type { Flags } from "../Flags.js"
import * as Layers from "../Layers.js"
import { ownNamespace } from "../Leadership.js"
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

const misconfigured = ({ message }: Error) => new StartupError({ message, remedy: "Check serverless in the config" })

export const role: Role = {
  permissions: [...Manager.permissions, ...ManagementApi.permissions, ...GatewayController.permissions],
  serve: (settings, flags) =>
    Layer.unwrapEffect(
      Effect.gen(function* () {
        const { account: gatewayAccount, ...options } = yield* settingsOf(settings, flags)
        yield* Effect.mapError(authorityIn(options.certDir), misconfigured)
        return Layer.mapError(ManagementApi.layer({ ...options, gatewayAccount }), misconfigured)
      }),
    ),
  lead: (settings, flags) =>
    Layer.unwrapEffect(
      Effect.map(settingsOf(settings, flags), (options) => {
        const { image, account, advertiseAddress: managerAddress, certDir } = options
        return Layer.merge(
          Manager.layer(options),
          GatewayController.layer({ image, account, managerAddress, managerCa: authorityIn(certDir) }),
        )
      }),
    ).pipe(Layer.provide(Layers.forPods(settings))),
}
