import { randomInt } from "node:crypto"
import { Effect, Redacted } from "effect"
import { secretData, secretValue } from "../../../kube/Builtin.js"
import { isNew } from "../../../kube/Draft.js"
import { Kube } from "../../../kube/Kube.js"
import { Database } from "../../../ports/Database.js"
import type { Instance } from "../../../ports/database/Instance.js"
import { Stalled, Waiting } from "../../../runtime/Outcome.js"
import { holderOf } from "../../turns/Turn.js"
import { OwnSecret, type TidbCluster } from "../Kinds.js"
import { secretNames } from "../Layout.js"
import type { Scene, Task } from "../Scene.js"
import { connectionRef, ownConnection } from "./Connection.js"
import { findSecret, storeSecret } from "./Store.js"

// Root's Secret has `root`, the `revision` that it was made for and, during a rotation, `next` and `next-revision`.

// The operator pastes the password into SQL unescaped, and people paste it into shells and URLs.
const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
export const newPassword = (): string => Array.from({ length: 32 }, () => alphabet[randomInt(alphabet.length)]).join("")

const name = secretNames.rootPassword
const noRotation = { next: null, "next-revision": null }

export const hasPassword = (tidb: TidbCluster | undefined): boolean =>
  tidb?.status?.tidb?.passwordInitialized === true || isNew(tidb)

/** Root's Secret, which must be there before TiDB first starts. A password that is in use is never made up again. */
export const ensureRootSecret: (scene: Scene, tidb: TidbCluster | undefined) => Task<OwnSecret> = Effect.fnUntraced(
  function* (scene, tidb) {
    const { cluster, owner } = scene
    const stored = yield* findSecret(scene, name)
    if (stored && secretValue(stored, "root")) return stored
    const published = secretValue(yield* ownConnection(cluster, owner), "password")
    if (!published && (hasPassword(tidb) || cluster.status.binding)) {
      const message = `Root's password is set, but its Secrets are gone. Restore ${connectionRef(cluster).name}, or ${name} in the data plane`
      return yield* new Stalled({ reason: "PasswordLost", message })
    }
    const { passwordRevision = 0 } = published ? cluster.status : cluster.spec
    const values = { root: published || newPassword(), revision: `${passwordRevision}` }
    return yield* storeSecret(scene, name, stored, { values })
  },
)

const rejected = new Stalled({
  reason: "PasswordRejected",
  message:
    "Root's password is not the one in the connection Secret, so it cannot be replaced. Set it to that one with ALTER USER, or put spec.passwordRevision back",
  recheck: "5 minutes",
})

/**
 * Gives root a new password when the spec asks for one. The new one is stored beside the old before the database
 * hears of it, so after a crash at any step one of the two works, and trying both tells which.
 */
export const rotatePassword: (
  scene: Scene,
  instance: Instance,
  stored: OwnSecret,
  tidb: TidbCluster | undefined,
) => Task = Effect.fnUntraced(function* (scene, instance, stored, tidb) {
  const { cluster, plane, run } = scene
  const wanted = cluster.spec.passwordRevision ?? 0
  const isCurrent = Number(secretValue(stored, "revision") ?? 0) === wanted
  if (isCurrent && !stored.data?.next) return yield* run.report({ passwordRevision: wanted })
  if (!hasPassword(tidb) || !tidb?.status?.tidb?.statefulSet?.readyReplicas) {
    return yield* new Waiting({
      reason: "RotatingPassword",
      message: "Root gets its new password once TiDB is running",
    })
  }

  // A job logs in with the password that it found, and a Restore puts that one back.
  const holder = cluster.status.turn?.kind === "Backup" ? undefined : yield* holderOf(yield* Kube, cluster)
  if (holder && !stored.data?.next) {
    const message = `Root gets its new password once ${holder.title} has ended`
    return yield* new Waiting({ reason: "RotatingPassword", message })
  }

  const values = { next: newPassword(), "next-revision": `${wanted}` }
  const secret = stored.data?.next ? stored : yield* storeSecret(scene, name, stored, { values })
  const [root = "", next = "", revision = ""] = ["root", "next", "next-revision"].map((key) => secretValue(secret, key))
  const passwords = { current: Redacted.make(root), next: Redacted.make(next) }
  const database = yield* Database
  const isChanged = (yield* database.accepts(instance, passwords.current))
    ? yield* database.changePassword(instance, passwords)
    : yield* database.accepts(instance, passwords.next)
  if (!isChanged) {
    if (!isCurrent) return yield* rejected
    return yield* Effect.asVoid(plane.patch(OwnSecret, secret, { data: noRotation }))
  }
  yield* plane.patch(OwnSecret, secret, { data: { ...noRotation, ...secretData({ root: next, revision }) } })
  yield* run.report({ passwordRevision: Number(revision) })
  yield* run.event({ reason: "PasswordRotated", message: `Root has a new password, of revision ${revision}` })
  if (Number(revision) === wanted) return
  return yield* new Waiting({ reason: "RotatingPassword", message: "Root's password is due again", recheck: 0 })
})
