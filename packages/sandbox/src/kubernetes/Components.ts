import { Effect, type Scope } from "effect"
import { Programs } from "../programs/Programs.js"
import type { SandboxError } from "../SandboxError.js"
import type { Directory } from "../system/Directory.js"
import * as Processes from "../system/Processes.js"
import { goVariables, type Identity } from "./ApiServer.js"

type Started = Effect.Effect<void, SandboxError, Directory | Programs | Scope.Scope>

const start = (cluster: Identity, component: "controller-manager" | "scheduler", args: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const common = Processes.flags({
      kubeconfig: cluster.kubeconfig,
      "leader-elect": false,
      "secure-port": 0,
      "kube-api-qps": 500,
      "kube-api-burst": 500,
    })
    yield* Processes.start({
      name: `${cluster.name}-${component}`,
      program: (yield* Programs)(`kube-${component}`),
      args: [...common, ...args],
      env: goVariables,
    })
  })

/**
 * Runs kube-controller-manager with garbage collection, namespace deletion and the `others` named.
 * Install CRDs first: the garbage collector looks for new kinds only every 30 seconds.
 */
export const controllerManager = (cluster: Identity, others: ReadonlyArray<string> = []): Started => {
  const controllers = ["garbage-collector-controller", "namespace-controller", "serviceaccount-controller", ...others]
  return start(cluster, "controller-manager", [
    `--controllers=${controllers.join(",")}`,
    // Left at its default, this makes a directory outside the sandbox.
    `--flex-volume-plugin-dir=${cluster.directory}/volume-plugins`,
  ])
}

export const scheduler = (cluster: Identity): Started => start(cluster, "scheduler", [])
