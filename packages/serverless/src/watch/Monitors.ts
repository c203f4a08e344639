import { Kube, type KubeClient, type Metrics } from "@infra/core"
import { Collector } from "@infra/core/internal"
import { Clock, Effect, Schedule, type Scope } from "effect"
import { TiDBPool } from "../api/TiDBPool.js"
import * as Home from "../pools/Home.js"
import { observe, type Readings, ratesOf, readingOf } from "./ApiLoad.js"

/** The control plane, and each data plane that has a pool and is awake. */
const clusters = Effect.gen(function* () {
  const kube = yield* Kube
  const found = new Map<string, KubeClient>([["control-plane", kube]])
  for (const pool of yield* Effect.filter(yield* kube.list(TiDBPool), Home.isTended)) {
    const { target } = (yield* Effect.orElseSucceed(Home.homeOf(pool, pool.metadata.name), () => undefined)) ?? {}
    if (target) found.set(`${target.site.owner.namespace}/${target.site.owner.name}`, target.plane)
  }
  return found
})

/** Scrapes the API servers until the scope closes, and publishes their rates. One that cannot be read has none. */
export const start = (everyMillis: number): Effect.Effect<void, never, Home.Services | Metrics | Scope.Scope> =>
  Effect.gen(function* () {
    let known = new Map<string, { readonly readings: Readings; readonly isUp: boolean }>()
    const scrape = Effect.fnUntraced(function* ([name, { api }]: readonly [string, KubeClient]) {
      const text = yield* Effect.orElseSucceed(
        Effect.timeout(api.metrics ?? Effect.succeed(""), "20 seconds"),
        () => "",
      )
      const now = yield* Clock.currentTimeMillis
      const reading = readingOf(text, now)
      return [
        name,
        { readings: observe(known.get(name)?.readings ?? new Map(), reading, now), isUp: reading !== undefined },
      ] as const
    })
    yield* Collector.gauge(
      {
        name: "infra_api_load_requests_per_second",
        help: "Requests to an API server by resource, by caller and rejected, and its own to etcd.",
        labelNames: ["cluster", "source", "name"],
      },
      Effect.sync(() =>
        [...known].flatMap(([cluster, { readings, isUp }]) =>
          (isUp ? ratesOf(readings) : []).map(({ by, name, value }) => [{ cluster, source: by, name }, value] as const),
        ),
      ),
    )
    yield* Collector.gauge(
      { name: "infra_api_load_up", help: "Whether an API server's metrics could be read.", labelNames: ["cluster"] },
      Effect.sync(() => [...known].map(([cluster, { isUp }]) => [{ cluster }, Number(isUp)])),
    )
    const round = Effect.map(
      Effect.flatMap(clusters, (all) => Effect.forEach(all, scrape, { concurrency: 4 })),
      (all) => {
        known = new Map(all)
      },
    )
    yield* Effect.forkScoped(
      Effect.interruptible(Effect.repeat(Effect.ignoreLogged(round), Schedule.spaced(everyMillis))),
    )
  })
