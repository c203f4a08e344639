import { it } from "@effect/vitest"
import { Kube, Namespace, NotLeader, Secret, secretData, Unreachable } from "@infra/core"
import { Audit } from "@infra/core/internal"
import { World } from "@infra/core/testing"
import { Effect } from "effect"
import { expect } from "vitest"

const ref = { namespace: "default", name: "root" }
const draft = { metadata: ref, data: secretData({ password: "s3cret" }) }
const change = (action, ending) => ({
  audit: "change",
  target: "shoot/a",
  action,
  object: { kind: "Secret", ...ref },
  ...ending,
})

const rule = (name, expected, story) =>
  it.scoped(name, () =>
    Effect.gen(function* () {
      yield* (yield* World).apply(Namespace, { metadata: { name: ref.namespace } })
      const entries = []
      const { api } = yield* Kube
      const record = (entry) => Effect.sync(() => entries.push(entry))
      yield* Effect.provideService(
        Effect.gen(() => story(api)),
        Audit.Audit,
        { record },
      )
      expect(entries).toEqual(expected)
    }).pipe(Effect.provide(World.layer)),
  )

rule(
  "each write to another cluster is recorded by name, and nothing of its content",
  [
    change("create", { result: "succeeded" }),
    change("create", { result: "refused", reason: "AlreadyExists" }),
    change("delete", { result: "succeeded" }),
  ],
  function* (api) {
    const shoot = yield* Kube.make(api, { cluster: "shoot/a" })
    const secret = yield* shoot.create(Secret, draft)
    yield* Effect.ignore(shoot.create(Secret, draft))
    yield* shoot.live.get(Secret, ref)
    yield* shoot.delete(Secret, secret)
    yield* (yield* Kube.make(api)).create(Secret, draft)
  },
)

rule(
  "a write without an answer is recorded as unknown, and one that was never sent not at all",
  [
    change("create", { result: "unknown", reason: "Unreachable" }),
    change("create", { result: "unknown", reason: "Interrupted" }),
  ],
  function* (api) {
    for (const failure of [new Unreachable({ message: "" }), new NotLeader({ message: "" }), Effect.interrupt]) {
      const shoot = yield* Kube.make({ ...api, create: () => failure }, { cluster: "shoot/a" })
      yield* Effect.exit(shoot.create(Secret, draft))
    }
  },
)
