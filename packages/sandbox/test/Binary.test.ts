import { Kube, type KubeClient, secretData } from "@infra/core/kube"
import { Effect, Fiber } from "effect"
import { expect, it } from "vitest"
import * as Binary from "../src/shoot/Binary.js"
import * as Endpoints from "../src/shoot/Endpoints.js"
import { Directory, write } from "../src/system/Directory.js"
import * as Http from "../src/system/Http.js"
import { runningPod } from "./Objects.js"
import { eventually, podOf } from "./Pods.js"
import { inScratch } from "./Scratch.js"

/** It is healthy while its Secret says so. */
const script = `
const read = () => require("fs").readFileSync(process.argv[2].split("=")[1] + "/health", "utf8")
require("http").createServer((_, reply) => reply.writeHead(Number(read())).end()).listen(8080, process.env.POD_IP)
process.on("SIGTERM", () => { console.log("draining"); process.exit(3) })
`

it("runs a real process with its Secret kept current, its probe, its log and SIGTERM", () =>
  inScratch(
    Effect.gen(function* () {
      const { run: scratch } = yield* Directory
      const env: Record<string, string> = {}
      const pod = yield* podOf(
        {
          args: ["--credentials-dir=/etc/credentials"],
          ports: [{ name: "metrics", containerPort: 8080 }],
          readinessProbe: { httpGet: { port: "metrics" } },
          volumeMounts: [{ name: "own", mountPath: "/etc/credentials" }],
        },
        { volumes: [{ name: "own", secret: { secretName: "one" } }], scratch, env },
      )
      env.POD_IP = pod.process.address
      let health = "503"
      const kube = { get: () => Effect.sync(() => ({ data: secretData({ health }) })) } as unknown as KubeClient
      const { main } = Binary.program("shoot", yield* write(`${scratch}/script.cjs`, script))
      const running = yield* Effect.forkScoped(Effect.provideService(Effect.scoped(main(pod.process)), Kube, kube))

      yield* eventually(() => pod.annotations["sandbox.infra/port-8080"] === "8080")
      expect([pod.isReady(), (yield* Http.send(`http://${env.POD_IP}:8080`)).status]).toEqual([false, 503])
      health = "200"
      yield* eventually(pod.isReady)
      yield* pod.terminate
      expect([yield* Fiber.join(running), pod.log, pod.isReady()]).toEqual([3, ["draining"], false])
    }),
  ))

it("finds a port by its name, at the pod's IP only if that is on loopback", () => {
  const at = (podIP: string, port: string | number) => {
    const { metadata } = runningPod("one", { annotations: { "sandbox.infra/port-4000": "4000" } })
    const containers = [{ name: "main", image: "image", ports: [{ name: "mysql", containerPort: 4000 }] }]
    return Endpoints.at({ metadata, spec: { containers }, status: { podIP } }, port)
  }
  expect(at("127.1.2.3", "mysql")).toEqual({ address: "127.1.2.3", port: 4000 })
  expect(at("100.96.1.2", 4000)).toEqual({ address: "127.0.0.1", port: 4000 })
  expect(at("127.1.2.3", 4001)).toBeUndefined()
})
