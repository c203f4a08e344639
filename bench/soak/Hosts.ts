/** Two hosts in place of the sandbox's own, with what a kubelet and a Service would do for them. */

import { readFileSync } from "node:fs"
import * as path from "node:path"
import { Effect, Schema, type Scope } from "effect"
import * as Yaml from "yaml"
import { attempt, type SandboxError } from "../../packages/sandbox/src/SandboxError.js"
import { Directory, layoutOf, write } from "../../packages/sandbox/src/system/Directory.js"
import * as Http from "../../packages/sandbox/src/system/Http.js"
import * as Ledger from "../../packages/sandbox/src/system/Ledger.js"
import * as Poll from "../../packages/sandbox/src/system/Poll.js"
import * as Processes from "../../packages/sandbox/src/system/Processes.js"
import { loopback, reservePort } from "../../packages/sandbox/src/system/Sockets.js"
import * as Relay from "./Relay.js"
import { Stage } from "./Stage.js"

export const names = ["host-a", "host-b"] as const

/** In seconds. */
interface Lease {
  readonly leaseDuration: number
  readonly renewDeadline: number
  readonly retryPeriod: number
}

export interface Host {
  readonly name: string
  readonly metricsUrl: string
  readonly pid: Effect.Effect<number | undefined, SandboxError>
  readonly isReady: () => boolean
  readonly signal: (name: NodeJS.Signals) => Effect.Effect<void>
}

export interface Hosts {
  readonly lease: Lease
  /** Waits until both are ready and one of them leads. */
  readonly roles: Effect.Effect<{ readonly leader: Host; readonly standby: Host }, SandboxError>
  /** Their ways to the control plane and to the garden. */
  readonly relays: ReadonlyArray<Relay.Relay>
  /** The exits that no fault explains. */
  readonly crashes: ReadonlyArray<string>
}

const { Array: List, String: Text, Struct } = Schema
const Variables = Schema.Record({ key: Text, value: Text })
const Command = Schema.parseJson(Struct({ program: Text, args: List(Text), env: Variables }))
const Config = Struct({ gardener: Struct({ kubeconfigPath: Text }), webhooks: Struct({ bindAddress: Text }) })

/** A copy of a kubeconfig that leads through a relay. */
const divert = (file: string, copy: string) =>
  Effect.gen(function* () {
    const text = yield* attempt(`read ${file}`, () => readFileSync(file, "utf8"))
    const address = /(?<=server: https:\/\/127\.0\.0\.1:)\d+/
    const relay = yield* Relay.make(() => Number(address.exec(text)?.[0]))
    return { relay, file: yield* write(copy, text.replace(address, `${relay.port}`)) }
  })

/** The command and config of the sandbox's own host, which come from the chart, with the relays put in. */
const prepare = (lease: Lease) =>
  Effect.gen(function* () {
    const { run } = yield* Directory
    const read = (file: string) => readFileSync(path.join(run, "host", file), "utf8")
    const { command, config } = yield* attempt("read how the host is run", () => ({
      command: Schema.decodeSync(Command)(read("command.json")),
      config: Schema.decodeUnknownSync(Config)(Yaml.parse(read("config.yaml")), { onExcessProperty: "preserve" }),
    }))
    const own = (file: string) => path.join(run, "soak", file)
    const controlPlane = yield* divert(path.join(run, "control-plane", "host.kubeconfig"), own("kubeconfig"))
    const garden = yield* divert(config.gardener.kubeconfigPath, own("garden.kubeconfig"))
    const leaderElection = Object.fromEntries(Object.entries(lease).map(([key, seconds]) => [key, `${seconds}s`]))
    const commandOf = (name: string, ports: Readonly<Record<"webhooks" | "metrics" | "health", number>>) =>
      Effect.gen(function* () {
        const gardener = { ...config.gardener, kubeconfigPath: garden.file }
        const webhooks = { ...config.webhooks, bindAddress: `${loopback}:${ports.webhooks}` }
        // Of two flags with one name, the last counts.
        const flags = Processes.flags({
          config: yield* write(own(`${name}.yaml`), Yaml.stringify({ ...config, gardener, webhooks, leaderElection })),
          kubeconfig: controlPlane.file,
          "metrics-bind-address": `${loopback}:${ports.metrics}`,
          "health-probe-bind-address": `${loopback}:${ports.health}`,
        })
        return { ...command, name, args: [...command.args, ...flags] }
      })
    const servicePort = Number(config.webhooks.bindAddress.split(":")[1])
    return { commandOf, servicePort, relays: [controlPlane.relay, garden.relay] }
  })

const leads = ({ metricsUrl }: Host) =>
  Http.send(`${metricsUrl}/metrics`).pipe(
    Effect.timeout("10 seconds"),
    Effect.map(({ body }) => /^leader_election_master_status\S* 1$/m.test(body.toString())),
    Effect.orElseSucceed(() => false),
  )

const rolesOf = (first: Host, second: Host): Hosts["roles"] =>
  Effect.gen(function* () {
    let roles = { leader: first, standby: second }
    const found = Effect.gen(function* () {
      if (first.isReady() && second.isReady() && (yield* leads(roles.leader))) return true
      roles = { leader: roles.standby, standby: roles.leader }
      return yield* Effect.as(Effect.sleep("400 millis"), false)
    })
    yield* Poll.until(found, { what: "there was no leader with a ready standby", limit: "5 minutes" })
    return roles
  })

/** They run until the scope closes, and each is started again whenever it ends. */
export const start = (lease: Lease): Effect.Effect<Hosts, SandboxError, Stage | Scope.Scope> =>
  Effect.flatMap(Stage, ({ sandbox, tally, note, linesOf }) =>
    Effect.gen(function* () {
      const layout = yield* Directory
      yield* attempt("stop the sandbox's own host", sandbox.host.stop)
      const { commandOf, servicePort, relays } = yield* prepare(lease)
      const crashes: Array<string> = []
      const endpoints = new Set<number>()
      let turn = 0
      const service = yield* Relay.make(() => [...endpoints][turn++ % endpoints.size], servicePort)

      const keep = Effect.fnUntraced(function* (name: string) {
        const ports = yield* Effect.all({ webhooks: reservePort, metrics: reservePort, health: reservePort })
        const command = yield* commandOf(name, ports)
        const withdraw = Effect.sync(() => endpoints.delete(ports.webhooks) && service.cut(ports.webhooks))
        const probe = Effect.flatMap(Http.isOk(`http://${loopback}:${ports.health}/readyz`), (isOk) =>
          isOk ? Effect.sync(() => void endpoints.add(ports.webhooks)) : Effect.asVoid(withdraw),
        )
        let current: Processes.Child | undefined
        let wasKilled = false

        const life = Effect.gen(function* () {
          const earlier = linesOf(`${name}.log`).length
          wasKilled = false
          current = yield* Processes.start(command)
          const how = yield* Effect.raceFirst(current.exit, Effect.forever(Effect.delay(probe, "500 millis")))
          yield* withdraw
          const log = linesOf(`${name}.log`).slice(earlier)
          yield* note(`${name} ended with ${how}${wasKilled ? "" : `: ${log.at(-1)}`}`)
          if (wasKilled) return
          const says = (pattern: RegExp) => how === 1 && log.some((line) => pattern.test(line))
          if (says(/leader election lost/)) tally.add("lease lost")
          else if (!says(/Standing for the Lease/) && says(/^infra-provider: /)) tally.add("start refused")
          else crashes.push(`${name} ended with ${how}: ${log.at(-1)}`)
          yield* Effect.sleep("1 second")
        })
        yield* Effect.forkScoped(Effect.forever(Effect.scoped(life)))
        return {
          name,
          metricsUrl: `http://${loopback}:${ports.metrics}`,
          pid: Effect.map(Ledger.entries(layout), (all) => all.find((entry) => entry.name === name)?.pid),
          isReady: () => endpoints.has(ports.webhooks),
          signal: (signal) =>
            Effect.suspend(() => {
              wasKilled ||= signal === "SIGKILL"
              return current?.signal(signal) ?? Effect.void
            }),
        } satisfies Host
      })

      return { lease, relays, crashes, roles: rolesOf(yield* keep(names[0]), yield* keep(names[1])) }
    }).pipe(Effect.provideService(Directory, layoutOf(sandbox.dir))),
  )
