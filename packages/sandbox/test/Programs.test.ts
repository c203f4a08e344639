import { createHash } from "node:crypto"
import * as fs from "node:fs"
import { Deferred, Effect, Fiber } from "effect"
import { describe, expect, it } from "vitest"
import * as Cache from "../src/programs/Cache.js"
import * as Micromamba from "../src/programs/Micromamba.js"
import * as Programs from "../src/programs/Programs.js"
import { Settings } from "../src/Settings.js"
import { Directory } from "../src/system/Directory.js"
import * as Http from "../src/system/Http.js"
import { inScratch } from "./Scratch.js"

const fill = (content: string) => (directory: string) =>
  Effect.sync(() => {
    fs.mkdirSync(directory)
    fs.writeFileSync(`${directory}/file`, content)
  })

describe("the cache", () => {
  it("never takes an interrupted build for a whole one", () =>
    inScratch(
      Effect.gen(function* () {
        const halfway = yield* Deferred.make<void>()
        const stall = (directory: string) =>
          Effect.all([fill("half")(directory), Deferred.succeed(halfway, undefined), Effect.never])
        const first = yield* Effect.fork(Cache.once("thing", stall))
        yield* halfway
        yield* Fiber.interrupt(first)
        expect(fs.readFileSync(`${yield* Cache.once("thing", fill("whole"))}/file`, "utf8")).toBe("whole")
      }),
    ))

  it("builds once for callers that come together", () =>
    inScratch(
      Effect.gen(function* () {
        let builds = 0
        const get = Cache.once("thing", (directory) => Effect.delay(fill(`build ${++builds}`)(directory), "50 millis"))
        const places = yield* Effect.all([get, get], { concurrency: 2 })
        expect(places.map((place) => fs.readFileSync(`${place}/file`, "utf8"))).toEqual(["build 1", "build 1"])
      }),
    ))
})

describe("micromamba", () => {
  const release = (program: string) => {
    const checksum = `${createHash("sha256").update("genuine").digest("hex")}  micromamba\n`
    return Http.serve(({ url }) =>
      Effect.succeed({ status: 200, headers: {}, body: Buffer.from(url?.endsWith(".sha256") ? checksum : program) }),
    ).pipe(Effect.map((origin) => `${origin}/micromamba`))
  }

  it("is kept only when it matches its published checksum", () =>
    inScratch(
      Effect.gen(function* () {
        const { message } = yield* Effect.flip(Micromamba.obtain(yield* release("damaged")))
        expect(message).toContain("does not match its published checksum")
        const file = yield* Micromamba.obtain(yield* release("genuine"))
        expect(fs.readFileSync(file, "utf8")).toBe("genuine")
        expect(fs.statSync(file).mode & 0o100).toBeTruthy()
      }),
    ))
})

describe("the programs", () => {
  it("are named when the user's directory lacks them", () =>
    inScratch(
      Effect.gen(function* () {
        const { root } = yield* Directory
        for (const name of Programs.names.slice(1)) fs.writeFileSync(`${root}/${name}`, "", { mode: 0o755 })
        const obtain = Effect.provideService(Programs.obtain, Settings, { ...(yield* Settings), programs: root })
        expect((yield* Effect.flip(obtain)).message).toContain("lacks etcd.")
      }),
    ))

  it("are installed by mamba before conda, and a failure says what it said", () =>
    inScratch(
      Effect.gen(function* () {
        const { root } = yield* Directory
        for (const name of ["conda", "mamba"]) {
          fs.writeFileSync(`${root}/${name}`, `#!/bin/sh\necho ${name} is offline\nexit 1\n`, { mode: 0o755 })
        }
        const settings = { ...(yield* Settings), environment: { PATH: root } }
        const { message } = yield* Effect.flip(Effect.provideService(Programs.obtain, Settings, settings))
        expect(message).toMatch(/mamba is offline.*INFRA_SANDBOX_PROGRAMS/s)
      }),
    ))
})
