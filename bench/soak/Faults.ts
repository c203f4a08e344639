import type { Injection } from "@infra/sandbox"
import { Effect, Random } from "effect"
import { attempt, type SandboxError } from "../../packages/sandbox/src/SandboxError.js"
import * as Poll from "../../packages/sandbox/src/system/Poll.js"
import type { Hosts } from "./Hosts.js"
import { type Cloud, clouds } from "./Manifests.js"
import { Stage } from "./Stage.js"

type Task = Effect.Effect<void, SandboxError, Stage>

const pause = (least: number, most: number) =>
  Effect.flatMap(Random.nextRange(least, most), (seconds) => Effect.sleep(seconds * 1000))

const kill = (role: "leader" | "standby") => (hosts: Hosts) =>
  Effect.flatMap(hosts.roles, (roles) => roles[role].signal("SIGKILL"))

/** For between these multiples of the lease. */
const freeze = (least: number, most: number) => (hosts: Hosts) =>
  Effect.gen(function* () {
    const { leader } = yield* hosts.roles
    yield* leader.signal("SIGSTOP")
    yield* pause(least * hosts.lease.leaseDuration, most * hosts.lease.leaseDuration)
    yield* leader.signal("SIGCONT")
  })

/** Just after another fault there may be no connection to hit. */
const sever = (how: "cut" | "silence") => (hosts: Hosts) =>
  Poll.until(
    Effect.sync(() => hosts.relays.map((relay) => relay[how]()).some((connections) => connections > 0)),
    { what: "no host connected", limit: "2 minutes" },
  )

const blows = {
  "leader killed": kill("leader"),
  "standby killed": kill("standby"),
  "leader frozen briefly": freeze(0.1, 0.5),
  "leader frozen past its lease": freeze(1.1, 2),
  "API server restarted": (): Task =>
    Effect.flatMap(Stage, ({ sandbox }) => attempt("restart the API server", sandbox.restartApiServer)),
  "watches cut": sever("cut"),
  "watches silenced": sever("silence"),
} satisfies Record<string, (hosts: Hosts) => Task>

type Blow = keyof typeof blows
export const allBlows = Object.keys(blows) as ReadonlyArray<Blow>

/** Deals the blows in shuffled rounds, so that none is left out, with up to `gap` seconds between two. */
export const strike = (hosts: Hosts, gap: number, isOver: () => boolean): Task =>
  Effect.gen(function* () {
    const { tally, note } = yield* Stage
    while (!isOver()) {
      for (const name of yield* Random.shuffle(allBlows)) {
        yield* hosts.roles
        yield* pause(gap / 10, gap)
        if (isOver()) return
        yield* note(`fault: ${name}`)
        yield* blows[name](hosts)
        tally.add(name)
      }
    }
  })

export const cloudFaults = ["throttle", "lose-reply", "hang-after"] as const satisfies Array<Injection["fault"]>
type CloudFault = (typeof cloudFaults)[number]

/** Most calls are reads, so writes are singled out too. */
const actions: Readonly<Record<Cloud, readonly [string, ...Array<string>]>> = {
  aws: ["*", "*", "Create*", "Create*", "Delete*", "Delete*", "Put*", "A*", "Change*"],
  gcp: ["*.*", "*.*", "*.insert", "*.insert", "*.create", "*.delete", "*.delete", "*.setIamPolicy", "*.*Peering"],
}

const mostInARow: Readonly<Record<CloudFault, number>> = { throttle: 8, "lose-reply": 3, "hang-after": 1 }

/** Makes the hosts' calls to both clouds go wrong. Whether they did is read from the clouds' journals afterwards. */
export const spoilClouds = (faults: ReadonlyArray<CloudFault>, gap: number, isOver: () => boolean): Task =>
  Effect.gen(function* () {
    const { sandbox, note } = yield* Stage
    const pairs = clouds.flatMap((cloud) => faults.map((fault) => ({ cloud, fault })))
    while (!isOver()) {
      for (const { cloud, fault } of yield* Random.shuffle([...pairs, ...pairs, ...pairs])) {
        if (isOver()) break
        const action = yield* Random.choice(actions[cloud])
        const times = yield* Random.nextIntBetween(1, mostInARow[fault] + 1)
        yield* note(`fault: ${fault} for ${times} of ${action} on ${cloud}`)
        yield* attempt("inject a fault", () => sandbox.cloud.inject({ action, fault, times }))
        yield* pause(gap / 10, gap)
      }
      // Those that met no call would pile up.
      yield* attempt("clear the faults", sandbox.cloud.clearFaults)
    }
  })
