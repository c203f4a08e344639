import { Json } from "@infra/core/kube"
import { expect, it } from "vitest"
import * as Spec from "../src/tidb/Spec.js"

const stateful = { replicas: 3, requests: { storage: "20Gi" } }
const specWith = (config: string) => ({ pd: stateful, tikv: stateful, tidb: { replicas: 1, config } })

it.each(['log.level = "info"', '"log"."level" = "info"', "log = {file.max-days = 1}", "[log"])(
  "cannot read the config %s",
  (config) => expect(Spec.unreadable(specWith(config))).toHaveLength(1),
)

it.each(["", "[log.file]\nmax-days = 1", 'text = "a.b = c" # d.e = f', "ratio = 1.5\nnext = 2", '"a.b" = 1'])(
  "reads the config %j",
  (config) => expect(Spec.unreadable(specWith(config))).toEqual([]),
)

it("writes a config back in its own spelling, and then leaves it alone", () => {
  const given = specWith("[log]\nlevel='warn'")
  const stored = Json.merge(given, Spec.writtenBack(given)) as typeof given
  expect(stored.tidb.config).toMatch(/level = "warn".*\[log\.file\]\nmax-backups = 3/s)
  expect(Json.contains(stored, Spec.writtenBack(stored))).toBe(true)
})

it("refuses a component with no storage, which the API server lets through", () => {
  expect(Spec.problems({ ...specWith(""), tikv: { replicas: 3 } })).toEqual(["spec.tikv.requests.storage: is required"])
})

it("checks both of TiFlash's configs, and that it has a claim", () => {
  const spec = { ...specWith(""), tiflash: { replicas: 1, config: { config: "", proxy: "a.b = 1" } } }
  expect(Spec.unreadable(spec)).toEqual(["spec.tiflash.config.proxy: keys cannot contain a dot"])
  expect(Spec.problems(spec)).toEqual(["spec.tiflash.storageClaims: needs an entry"])
})
