import { randomUUID } from "node:crypto"
import { it } from "@effect/vitest"
import { ConfigMap, Crd, Field, Kind, Kube, Namespace, Secret, secretData, secretValue } from "@infra/core"
import { Effect, Schema } from "effect"
import { describe, expect } from "vitest"

export const Gadget = Crd.define({
  apiVersion: "test.example.com/v1",
  kind: "Gadget",
  description: "A kind for tests.",
  spec: Schema.Struct({
    size: Field.required(Schema.Int, "How large."),
    colour: Field.optional(Schema.String, "Which colour."),
    note: Field.optional(Schema.Unknown, "Anything at all."),
  }),
  status: Schema.Struct({ seen: Field.optional(Schema.Int, "The size that was last seen.") }),
})

const refusal = (effect) => Effect.map(Effect.flip(effect), ({ code, reason }) => `${code} ${reason}`)
const hold = { finalizers: ["test.example.com/hold"] }

/** What every Kubernetes must do, in memory or real. `pause` lets a little of that one's time pass. */
export const kubeContract = (name, { layer, pause }) =>
  describe(`the Kubernetes contract, ${name}`, () => {
    const until = (check) =>
      Effect.gen(function* () {
        for (let tries = 0; tries < 600 && !(yield* check); tries++) yield* pause
        expect(yield* check).toBe(true)
      })

    const rule = (title, body) =>
      it.scopedLive(title, () =>
        Effect.gen(function* () {
          const kube = yield* Kube
          const namespace = `contract-${randomUUID()}`
          const home = yield* kube.create(Namespace, { metadata: { name: namespace } })
          const at = (name, more = {}) => ({ name, namespace, ...more })
          const gadget = (name, more = {}, spec = {}) =>
            kube.create(Gadget, { metadata: at(name, more), spec: { size: 1, ...spec } })
          const gone = (kind, ref) => Effect.map(kube.live.get(kind, ref), (found) => found === undefined)
          yield* Effect.gen(() => body({ kube, namespace, home, at, gadget, gone }))
        }).pipe(Effect.provide(layer)),
      )

    rule(
      "a new object gets an identity, a version and a first generation, but not the status it came with",
      function* ({ kube, at }) {
        const { metadata, status } = yield* kube.create(Gadget, {
          metadata: at("a"),
          spec: { size: 1 },
          status: { seen: 5 },
        })
        expect(metadata).toMatchObject({
          generation: 1,
          uid: expect.stringMatching(/^[0-9a-f-]{36}$/),
          resourceVersion: expect.stringMatching(/^[1-9]\d*$/),
        })
        expect(metadata.creationTimestamp).toMatch(/^[\d-]{10}T[\d:]{8}Z$/)
        expect(status).toEqual({ observedGeneration: -1 })
        expect((yield* kube.create(ConfigMap, { metadata: at("a") })).metadata.generation).toBeUndefined()
      },
    )

    rule("refusals have the server's codes and reasons", function* ({ kube, at, gadget }) {
      const a = yield* gadget("a")
      expect(yield* refusal(gadget("a"))).toBe("409 AlreadyExists")
      expect(yield* refusal(gadget("a", { namespace: "nowhere" }))).toBe("404 NotFound")
      expect(yield* refusal(kube.patch(Gadget, { metadata: { ...a.metadata, name: "b" } }, {}))).toBe("404 NotFound")
      expect([yield* kube.live.get(Gadget, at("b")), yield* kube.live.get(Gadget, at("../a"))]).toEqual([
        undefined,
        undefined,
      ])
    })

    rule("a write on an old version is a conflict", function* ({ kube, gadget }) {
      const old = yield* gadget("a")
      yield* kube.patch(Gadget, old, { spec: { size: 2 } })
      expect(yield* refusal(kube.patch(Gadget, old, { spec: { size: 3 } }))).toBe("409 Conflict")
      expect(yield* refusal(kube.patchStatus(Gadget, old, { seen: 3 }))).toBe("409 Conflict")
    })

    rule("only a change of spec moves the generation, and no change moves nothing", function* ({ kube, gadget }) {
      const labelled = yield* kube.patch(Gadget, yield* gadget("a"), { metadata: { labels: { a: "b" }, ...hold } })
      const reported = yield* kube.patchStatus(Gadget, labelled, { seen: 1 })
      const edited = yield* kube.patch(Gadget, reported, { spec: { colour: "red" } })
      expect([labelled, reported, edited].map(({ metadata }) => metadata.generation)).toEqual([1, 1, 2])
      expect(yield* kube.patch(Gadget, edited, { spec: { colour: "red" } })).toEqual(edited)
      expect((yield* kube.patch(Gadget, edited, { spec: { colour: null } })).spec).toEqual({ size: 1 })
    })

    rule("status and spec are written apart", function* ({ kube, gadget }) {
      const a = yield* kube.patch(Gadget, yield* gadget("a"), { status: { seen: 9 } })
      expect(a.status.seen).toBeUndefined()
      const body = { spec: { size: 9 }, status: { seen: 1 } }
      expect(yield* kube.api.patch(Gadget, a.metadata, { type: "merge", subresource: "status", body })).toMatchObject({
        spec: { size: 1 },
        status: { seen: 1 },
      })
    })

    rule("a finalizer holds a deleted object, which takes no new one", function* ({ kube, at, gadget, gone }) {
      yield* kube.delete(Gadget, yield* gadget("a", hold))
      const held = yield* kube.get(Gadget, at("a"))
      expect(held.metadata).toMatchObject({ deletionTimestamp: expect.any(String), generation: 2 })
      expect(
        yield* refusal(kube.patch(Gadget, held, { metadata: { finalizers: [...hold.finalizers, "a.b/c"] } })),
      ).toBe("422 Invalid")
      yield* kube.patch(Gadget, held, { metadata: { finalizers: [] } })
      expect([yield* kube.get(Gadget, at("a")), yield* gone(Gadget, at("a"))]).toEqual([undefined, true])
    })

    rule("a delete never hits a later object of the same name", function* ({ kube, at, gadget }) {
      const first = yield* gadget("a")
      yield* kube.delete(Gadget, first)
      yield* kube.delete(Gadget, first)
      const second = yield* gadget("a")
      yield* kube.delete(Gadget, first)
      expect(second.metadata.uid).not.toBe(first.metadata.uid)
      expect([yield* kube.live.get(Gadget, at("a")), yield* kube.get(Gadget, at("a"))]).toEqual([second, second])
    })

    rule("an object goes with its last owner", function* ({ kube, at, gone }) {
      const [a, b] = yield* Effect.forEach(["a", "b"], (name) => kube.create(ConfigMap, { metadata: at(name) }))
      const ownedBy = (...owners) => ({
        ownerReferences: owners.map((owner) => ({
          ...Kind.controllerReference(ConfigMap, owner),
          controller: undefined,
        })),
      })
      yield* kube.create(ConfigMap, { metadata: at("shared", ownedBy(a, b)) })
      const child = yield* kube.create(ConfigMap, { metadata: at("child", ownedBy(a)) })
      yield* kube.create(ConfigMap, { metadata: at("grandchild", ownedBy(child)) })
      yield* kube.delete(ConfigMap, a)
      yield* until(gone(ConfigMap, at("grandchild")))
      expect(yield* gone(ConfigMap, at("shared"))).toBe(false)
    })

    rule("a deleted namespace takes nothing new, and goes once it is empty", function* ({ kube, at, home, gone }) {
      yield* kube.create(ConfigMap, { metadata: at("a", hold) })
      yield* kube.delete(Namespace, home)
      yield* until(
        Effect.map(kube.live.get(ConfigMap, at("a")), ({ metadata }) => metadata.deletionTimestamp !== undefined),
      )
      expect(yield* refusal(kube.create(ConfigMap, { metadata: at("b") }))).toBe("403 Forbidden")
      expect(yield* kube.get(Namespace, home.metadata)).toBeDefined()
      yield* kube.patch(ConfigMap, yield* kube.live.get(ConfigMap, at("a")), { metadata: { finalizers: null } })
      yield* until(gone(Namespace, home.metadata))
    })

    rule("cached and live lists select alike", function* ({ kube, namespace, gadget }) {
      yield* gadget("c", { labels: { team: "x" } }, { colour: "red" })
      yield* gadget("a", { labels: { team: "x" } })
      yield* gadget("b", hold, { colour: "red" })
      for (const reads of [kube, kube.live]) {
        const names = (query) =>
          Effect.map(reads.listMetadata(Gadget, { namespace, ...query }), (all) => all.map(({ name }) => name).join(""))
        const queries = [
          {},
          { labels: { team: "x" } },
          { where: { "spec.colour": "red" } },
          { labels: { team: "x" }, where: { "spec.colour": "red" } },
          { where: { "metadata.finalizers": hold.finalizers[0] } },
        ]
        expect(yield* Effect.forEach(queries, names)).toEqual(["abc", "ac", "bc", "c", "b"])
      }
    })

    rule(
      "a watch gives each change in order, and sees objects enter and leave its selector",
      function* ({ kube, namespace, gadget }) {
        const { resourceVersion } = yield* kube.api.list(Gadget, { namespace })
        const entered = yield* kube.patch(Gadget, yield* gadget("a"), { metadata: { labels: { in: "yes" } } })
        const edited = yield* kube.patch(Gadget, entered, { spec: { size: 2 } })
        const left = yield* kube.patch(Gadget, edited, { metadata: { labels: null } })
        const events = []
        const note = ({ type, object }) =>
          object && events.push([type, object.metadata.resourceVersion, object.spec.size])
        yield* Effect.forkScoped(kube.api.watch(Gadget, { namespace, resourceVersion, labels: { in: "yes" } }, note))
        yield* until(Effect.sync(() => events.length >= 3))
        const [a, b, c] = [entered, edited, left].map(({ metadata }) => metadata.resourceVersion)
        expect(events).toEqual([
          ["ADDED", a, 1],
          ["MODIFIED", b, 2],
          ["DELETED", c, 2],
        ])
      },
    )

    rule("the cache shows each write at once, and others' writes soon", function* ({ kube, at, gadget }) {
      expect(yield* kube.get(Gadget, at("a"))).toBeUndefined()
      let current = yield* gadget("a")
      for (let size = 2; size < 30; size++) {
        yield* kube.patch(Gadget, current, { spec: { size } })
        current = yield* kube.get(Gadget, at("a"))
        expect(current.spec.size).toBe(size)
      }
      yield* kube.api.patch(Gadget, at("a"), { type: "merge", body: { spec: { colour: "thé 茶" } } })
      yield* until(Effect.map(kube.get(Gadget, at("a")), ({ spec }) => spec.colour === "thé 茶"))
    })

    rule("apply removes what it no longer sends, keeps others' fields, and repairs its own", function* ({ kube, at }) {
      const apply = (data) => kube.apply(ConfigMap, { metadata: at("a"), data })
      const first = yield* apply({ kept: "1", dropped: "1" })
      expect(yield* apply({ kept: "1", dropped: "1" })).toEqual(first)
      yield* kube.patch(ConfigMap, first, { data: { kept: "meddled", theirs: "1" } })
      expect((yield* apply({ kept: "1", dropped: "1" })).data).toEqual({ kept: "1", dropped: "1", theirs: "1" })
      expect((yield* apply({ kept: "1" })).data).toEqual({ kept: "1", theirs: "1" })
    })

    rule("apply with a uid does not bring back what was deleted", function* ({ kube, at }) {
      const old = yield* kube.apply(ConfigMap, { metadata: at("a"), data: { a: "1" } })
      yield* kube.delete(ConfigMap, old)
      const body = { apiVersion: "v1", kind: "ConfigMap", metadata: at("a", { uid: old.metadata.uid }) }
      expect(yield* refusal(kube.api.patch(ConfigMap, at("a"), { type: "apply", body }))).toBe("409 Conflict")
    })

    rule("a Secret is listed by metadata only, and read whole when asked for", function* ({ kube, namespace, at }) {
      yield* kube.create(Secret, { metadata: at("a"), data: secretData({ key: "value" }) })
      expect(JSON.stringify(yield* kube.api.list(Secret, { namespace, metadataOnly: true }))).not.toContain(
        secretData({ key: "value" }).key,
      )
      expect(secretValue(yield* kube.get(Secret, at("a")), "key")).toBe("value")
    })

    rule("a query on the body of a Secret finds what the server has", function* ({ kube, namespace, at }) {
      yield* kube.create(Secret, { metadata: at("a"), type: "example.com/a" })
      expect(yield* kube.listMetadata(Secret, { namespace, where: { type: "example.com/a" } })).toHaveLength(1)
    })

    rule(
      "a client of one namespace does not take the others for empty, nor an object without one for absent",
      function* ({ kube, at, gadget }) {
        const [a, narrow] = [yield* gadget("a"), yield* Kube.make(kube.api, { namespace: "default" })]
        expect([yield* narrow.get(Gadget, at("a")), yield* narrow.list(Gadget, at(""))]).toEqual([a, [a]])
        expect([yield* narrow.list(Gadget), yield* narrow.live.list(Gadget)]).toEqual([[], expect.arrayContaining([a])])
        expect(yield* refusal(kube.get(Gadget, { name: "a" }))).toBe("400 BadRequest")
      },
    )

    rule(
      "bad names and label values are refused, and an owner in another namespace holds nothing",
      function* ({ kube, at, gadget, gone, namespace }) {
        expect([yield* refusal(gadget("Bad_Name")), yield* refusal(gadget("a", { labels: { a: "b c" } }))]).toEqual([
          "422 Invalid",
          "422 Invalid",
        ])
        const far = yield* kube.create(ConfigMap, { metadata: { namespace: "default", name: namespace } })
        yield* kube.create(ConfigMap, {
          metadata: at("a", { ownerReferences: [Kind.controllerReference(ConfigMap, far)] }),
        })
        yield* Effect.zipRight(until(gone(ConfigMap, at("a"))), kube.delete(ConfigMap, far))
      },
    )

    rule("a schema that throws on one object takes no other down", function* ({ kube, namespace, at, gadget }) {
      const note = Schema.String.pipe(Schema.filter((text) => new URL(text).protocol === "https:"))
      const Linked = { ...Gadget, schema: Schema.Struct({ spec: Schema.Struct({ note }) }) }
      const names = Effect.map(kube.list(Linked, { namespace }), (all) =>
        all.map(({ metadata }) => metadata.name).join(),
      )
      yield* Effect.all([
        names,
        gadget("bad", {}, { note: "https:" }),
        gadget("good", {}, { note: "https://a.example" }),
      ])
      expect([yield* names, (yield* Effect.flip(kube.get(Linked, at("bad"))))._tag]).toEqual(["good", "Malformed"])
    })

    rule(
      "an object that does not decode is reported, still counted, and hides no other",
      function* ({ kube, namespace, at, gadget }) {
        const Strict = { ...Gadget, schema: Schema.Struct({ spec: Schema.Struct({ note: Schema.String }) }) }
        yield* gadget("bad", {}, { note: 5 })
        yield* gadget("good", {}, { note: "text" })
        expect(yield* Effect.flip(kube.get(Strict, at("bad")))).toMatchObject({
          _tag: "Malformed",
          message: expect.stringContaining("spec.note"),
        })
        expect((yield* kube.list(Strict, { namespace })).map(({ metadata }) => metadata.name)).toEqual(["good"])
        expect(yield* kube.listMetadata(Strict, { namespace })).toHaveLength(2)
      },
    )
  })
