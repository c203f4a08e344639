import * as fs from "node:fs"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { claim, Directory, layoutOf, logOf } from "../src/system/Directory.js"
import * as Ledger from "../src/system/Ledger.js"
import * as Processes from "../src/system/Processes.js"
import { exportsOf } from "../src/system/Shell.js"
import { inScratch } from "./Scratch.js"

const shell = (script: string) => ({ name: "child", program: "/bin/sh", args: ["-c", script] })
const recorded = Effect.flatMap(Directory, Ledger.entries)

it("ends a child with its scope", () =>
  inScratch(
    Effect.gen(function* () {
      const entries = yield* Effect.scoped(Effect.zipRight(Processes.start(shell("sleep 60")), recorded))
      expect(entries.map(Ledger.isAlive)).toEqual([false])
      expect(yield* recorded).toEqual([])
    }),
  ))

it("reaps a recorded process, but not another that has its pid", () =>
  inScratch(
    Effect.gen(function* () {
      const layout = yield* Directory
      const stranger = yield* Processes.start(shell("sleep 60"))
      for (const entry of yield* recorded) {
        fs.writeFileSync(`${layout.ledger}/${entry.pid}.json`, JSON.stringify({ ...entry, birth: "earlier" }))
      }
      const orphan = yield* Processes.start(shell("sleep 60"))
      yield* Ledger.reap(layout)
      expect(yield* orphan.exit).toBe("SIGKILL")
      expect(yield* stranger.isRunning).toBe(true)
    }),
  ))

it("quotes the log of a child that exits before it is ready", () =>
  inScratch(
    Effect.gen(function* () {
      const child = yield* Processes.start(shell("echo the port is in use; exit 3"))
      const { message } = yield* Effect.flip(child.ready(Effect.succeed(false)))
      expect(message).toContain("child exited with code 3:\n  the port is in use")
    }),
  ))

it("gives a child nothing of the user's environment", () =>
  inScratch(
    Effect.gen(function* () {
      yield* Processes.run({ name: "env", program: "/usr/bin/env", args: [] })
      const names = fs.readFileSync(logOf(yield* Directory, "env"), "utf8").match(/^\w+/gm)
      expect(names).toEqual(["PATH", "HOME", ...Object.keys(Processes.cloudVariables)])
    }),
  ))

it("exports values that a shell reads back unchanged", () =>
  inScratch(
    Effect.gen(function* () {
      yield* Processes.run(shell(`${exportsOf({ A: "it's $HOME", PATH: "/a b" })}\necho "$A|$PATH"`))
      expect(fs.readFileSync(logOf(yield* Directory, "child"), "utf8")).toBe("it's $HOME|/a b:/usr/bin:/bin\n")
    }),
  ))

it("refuses a directory that holds somebody else's files", () =>
  inScratch(
    Effect.gen(function* () {
      const { logs } = yield* Directory
      fs.writeFileSync(`${logs}/notes.txt`, "mine")
      expect((yield* Effect.flip(claim(layoutOf(logs)))).message).toContain("not a sandbox's")
      expect(fs.readdirSync(logs)).toEqual(["notes.txt"])
    }),
  ))
