import { usage } from "../Flags.js"
import { intentOf } from "./Dispatch.js"
import * as Process from "./Process.js"

/** Does what the arguments ask for, as this process. */
export const start = async (args: ReadonlyArray<string>): Promise<void> => {
  const intent = intentOf(args)
  switch (intent._tag) {
    case "Command":
      Process.run((await intent.load()).command, intent.args)
      break
    case "Host":
      void (await import("./HostProcess.js")).start(intent.flags, intent.role)
      break
    case "Help":
      console.log(usage)
      break
    case "Misuse":
      console.error(`${intent.message}\n\n${usage}`)
      process.exitCode = intent.code
  }
}
