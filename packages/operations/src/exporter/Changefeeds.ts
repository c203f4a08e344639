import { Kube, type KubeError, keyOf, type Ref, TiCDC } from "@infra/core"
import { ChangefeedTelemetry, Tso } from "@infra/core/internal"
import { Clock, Effect } from "effect"

/** Gives the effect that tells the host's own collector what the TiCDCs' status says. */
export const reporter = (): Effect.Effect<void, KubeError, Kube> => {
  let before: ReadonlyArray<Ref> = []
  return Effect.gen(function* () {
    const all = yield* (yield* Kube).list(TiCDC)
    const [{ saw }, now] = [yield* ChangefeedTelemetry, yield* Clock.currentTimeMillis]
    const present = new Set(all.map(({ metadata }) => keyOf(metadata)))
    for (const ref of before) if (!present.has(keyOf(ref))) saw(ref, [], now)
    before = all.map(({ metadata }) => metadata)
    for (const { metadata, status } of all) {
      const readings = (status.changefeeds ?? []).map(({ name, state, errorCode, checkpointTs, lagSeconds }) => {
        const running = lagSeconds === undefined ? undefined : now - 1000 * lagSeconds
        return { name, state, errorCode, checkpointMillis: checkpointTs ? Tso.millisOf(checkpointTs) : running }
      })
      saw(metadata, readings, now)
    }
  })
}
