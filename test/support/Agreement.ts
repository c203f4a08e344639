/** Puts the same objects to the real API server, with the host's webhooks, and to the offline checks. */

import { request } from "node:https"
import { json } from "node:stream/consumers"
import { Json, Kube, Kubeconfig } from "@infra/core"
import { Offline } from "@infra/webhooks/internal"
import { Effect } from "effect"
import { expect } from "vitest"
import { rulesOf } from "../../packages/host/src/Admission.js"
import { command as validate } from "../../packages/host/src/cli/validate/Command.js"
import { kinds } from "../../packages/host/src/Kinds.js"
import { call } from "../../packages/host/test/support/Terminal.js"
import { sandbox } from "./Sandbox.js"

const kindOf = (object) => kinds.find(({ kind }) => kind === object.kind)

const placed = (object) => {
  const namespace = kindOf(object).scope === "Cluster" ? undefined : "default"
  return JSON.parse(JSON.stringify({ ...object, metadata: { ...object.metadata, namespace } }))
}

/** A create, or a merge patch of what is stored. It starts no kubectl, which would take ten times as long. */
const dryRun = ({ server, headers, tls }, object, stored) =>
  new Promise((resolve, reject) => {
    const { namespace, name } = object.metadata
    const path = [
      `/apis/${object.apiVersion}`,
      namespace && `namespaces/${namespace}`,
      kindOf(object).plural,
      stored && name,
    ]
    const [method, type] = stored ? ["PATCH", "application/merge-patch+json"] : ["POST", "application/json"]
    const url = new URL(`${path.filter(Boolean).join("/")}?dryRun=All&fieldValidation=Strict`, server)
    request(url, { ...tls, method, headers: { ...headers, "content-type": type } }, (answer) =>
      json(answer).then(resolve, reject),
    )
      .on("error", reject)
      .end(JSON.stringify(object))
  })

/** The server and the webhooks spell paths differently, and place a fault in a key at its map, or in a prefix at the name. */
const wordsOf = (field = "") =>
  field
    .replace(/^(metadata\.(labels|annotations|finalizers|ownerReferences)).*/, "$1")
    .replace("generateName", "name")
    .match(/[\w-]+/g)
    ?.join(".")

const expectSame = (what, answer, object, fields) => {
  const context = `${what}: ${answer.message ?? "accepted"}`
  expect.soft(fields.length > 0, `${context}; offline: ${fields}`).toBe(answer.kind === "Status")
  if (answer.kind !== "Status") {
    const essence = (it) => [it?.spec, it?.metadata.labels ?? {}]
    return expect.soft(essence(object), context).toEqual(essence(answer))
  }
  // The server stops at the first stage that finds fault, so it may name fewer.
  const named = (answer.details?.causes ?? [])
    .map(({ field }) => field)
    .filter((field) => /^(spec|metadata)/.test(field))
  expect.soft(fields.map(wordsOf), context).toEqual(expect.arrayContaining(named.map(wordsOf)))
}

const pathsIn = (value, at = []) =>
  typeof value === "object" && value
    ? Object.keys(value).flatMap((key) => [[...at, key], ...pathsIn(value[key], [...at, key])])
    : []

const replaced = (value, [key, ...rest], part) => {
  if (key === undefined) return part
  return Object.assign(structuredClone(value), { [key]: replaced(value[key], rest, part) })
}

const spoilers = [undefined, null, "", "Not Valid", 0, 1.5, true, [], { unknown: 1 }, "x".repeat(300)]

/** An object with each field of its spec spoilt, each in another way. */
export const spoilt = (object) =>
  pathsIn(object.spec, ["spec"]).map((path, i) => {
    const part = spoilers[(i + path.join().length) % spoilers.length]
    const changed = JSON.parse(JSON.stringify(replaced({ ...object, metadata: { name: "other" } }, path, part)))
    return [`${object.kind} with ${path.join(".")} as ${JSON.stringify(part)}`, changed]
  })

export const withOddMetadata = (object) =>
  [
    ...["a.b", "a..b", "A", "a_b", "x".repeat(63), "x".repeat(64), undefined].map((name) => ({ name })),
    ...["job-", "Job-"].map((generateName) => ({ name: undefined, generateName })),
    ...[{ a: "" }, { a: "b c" }, { "a/b/c": "d" }, { "A.com/b": "c" }, { a: 1 }].map((labels) => ({ labels })),
    ...[{ "A.com/b": "c" }, { "a b": "c" }, { a: "x".repeat(2 ** 18) }].map((annotations) => ({ annotations })),
    ...[["a.com/b"], ["a b"]].map((finalizers) => ({ finalizers })),
    { ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "a" }] },
    { lables: {} },
    { creationTimestamp: null, generation: 7 },
  ].map((metadata) => [JSON.stringify(metadata).slice(0, 99), { ...object, metadata: { name: "other", ...metadata } }])

/**
 * Compares verdicts, faulty fields and defaults. Each object is admitted against the live ones, as `plan` does. A new
 * one among the `cases` is also given to `validate` with `files`, which the cluster holds, unless it matches `restsOnStatus`.
 */
export const expectAgreement = ({ cases, variations, files, restsOnStatus }) =>
  Effect.gen(function* () {
    const connection = yield* Kubeconfig.load(sandbox.env.KUBECONFIG)
    const kube = yield* Kube.connect(connection, { fieldManager: "test" })
    const endpoint = yield* connection.endpoint
    const around = files.map((file) => (typeof file === "string" ? file : JSON.stringify(file))).join("\n---\n")
    const verdicts = { accepted: 0, refused: 0, validated: 0 }
    const compare = Effect.fnUntraced(function* ([what, given]) {
      const [object, kind] = [placed(given), kindOf(given)]
      const stored = yield* Effect.orElseSucceed(kube.api.get(kind, { name: "-", ...object.metadata }), () => undefined)
      const answer = yield* Effect.promise(() => dryRun(endpoint, object, stored))
      verdicts[answer.kind === "Status" ? "refused" : "accepted"]++
      const sent = stored ? Json.merge(stored, object) : object
      const outcome = yield* Effect.provideService(Offline.admit(rulesOf(kind), sent, stored), Kube, kube)
      expectSame(
        what,
        answer,
        outcome.object,
        outcome.problems.map(({ path }) => Offline.fieldOf(path)),
      )
      if (stored || !cases.some(([name]) => name === what) || restsOnStatus.test(JSON.stringify(object.spec))) return

      const args = ["-f", "-", "--strict", "--external=Secret", "--print", "-ojson"]
      const { stdout } = yield* Effect.promise(() => call(validate, args, `${around}\n---\n${JSON.stringify(object)}`))
      const { findings, objects } = JSON.parse(stdout)
      const printed = objects?.findLast((it) => it.kind === object.kind)
      expectSame(
        `validate, ${what}`,
        answer,
        printed,
        findings.filter((it) => it.severity === "error").map((it) => it.field),
      )
      verdicts.validated++
    })
    // Nothing is written, so the server can judge some while this process judges others.
    yield* Effect.forEach([...cases, ...variations], compare, { concurrency: 4, discard: true })
    return verdicts
  }).pipe(Effect.scoped, Effect.runPromise)
