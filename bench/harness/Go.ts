import { execFile } from "node:child_process"
import * as path from "node:path"
import { Effect } from "effect"
import { Directory } from "../../packages/sandbox/src/system/Directory.js"
import { inBench } from "./Child.js"
import { BenchError, say } from "./Suite.js"

/** Builds a command of the controller-runtime peer, and gives its path. Without Go it says so, and gives nothing. */
export const build = (command: string): Effect.Effect<string | undefined, BenchError, Directory> =>
  Effect.flatMap(Directory, ({ root }) =>
    Effect.async<string | undefined, BenchError>((resume, signal) => {
      const program = path.join(root, `go-${command}`)
      const options = { cwd: inBench("peers/controller-runtime"), signal }
      execFile("go", ["build", "-buildvcs=false", "-o", program, `./${command}`], options, (error) => {
        if (!error) resume(Effect.succeed(program))
        else if (error.code !== "ENOENT") resume(new BenchError({ message: error.message }))
        else resume(Effect.as(say("Skipping controller-runtime: go is not on PATH"), undefined))
      })
    }),
  )
