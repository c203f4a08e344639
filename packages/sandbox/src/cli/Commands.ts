import { Console, Effect } from "effect"
import * as Client from "../control/Client.js"
import * as Launcher from "../control/Launcher.js"
import type { SandboxError } from "../SandboxError.js"
import type { Environment } from "../Settings.js"
import { layoutOf } from "../system/Directory.js"
import * as Packages from "../system/Packages.js"
import { Progress } from "../system/Progress.js"
import { exportsOf, quote } from "../system/Shell.js"
import { help, type Invocation } from "./Arguments.js"

const start = (options: Launcher.Options, name: string) =>
  Effect.gen(function* () {
    const sandbox = yield* Launcher.launch(options)
    if (name === "run") return yield* Effect.zipRight(Console.log("Press Ctrl-C to stop it."), sandbox.stopped)
    yield* sandbox.detach
    const binary = yield* Packages.fileOf("@infra/sandbox", "bin/infra-sandbox.js")
    yield* Console.log(`Stop it with: node ${quote(binary)} down --dir ${quote(options.layout.root)}`)
  }).pipe(Effect.scoped, Effect.provideService(Progress, Console.log))

export const execute = ({ command, dir }: Invocation, environment: Environment): Effect.Effect<void, SandboxError> => {
  const layout = layoutOf(dir)
  switch (command.name) {
    case "help":
      return Console.log(help)
    case "up":
    case "run":
      return start({ ...command, layout, environment }, command.name)
    case "supervise":
      // Only this command pays for loading the SDKs and the stand-ins.
      return Effect.flatMap(
        Effect.promise(() => import("../supervisor/Supervisor.js")),
        ({ supervise }) => supervise({ ...command, layout, environment }),
      )
    case "env":
      return Effect.flatMap(Client.call(layout, "env", null), (variables) => Console.log(exportsOf(variables)))
    case "kubeconfig":
      return Effect.flatMap(
        Client.call(layout, "kubeconfig", { namespace: command.namespace, name: command.network }),
        Console.log,
      )
    case "host":
      return Client.call(layout, "host", command.action)
    case "role":
      return Client.call(layout, "role", { role: command.role, action: command.action })
    case "cluster":
      return Effect.flatMap(
        Client.call(layout, "cluster", { action: command.action, name: command.cluster }),
        (file) => (command.action === "create" ? Console.log(file) : Effect.void),
      )
    case "cloud list":
      return Effect.flatMap(Client.call(layout, "list", null), (all) => Console.log(JSON.stringify(all, null, 2)))
    case "down":
      return Effect.flatMap(Client.down(layout), (wasRunning) =>
        Console.log(wasRunning ? "The sandbox is down." : "The sandbox was down already."),
      )
  }
}
