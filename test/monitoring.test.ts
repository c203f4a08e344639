// `Data.theExample` checks the queries against a real scrape, and CI has promtool run the rules' own cases.

import { readdirSync, readFileSync } from "node:fs"
import { expect, test } from "vitest"
import { parse, parseAllDocuments } from "yaml"
import { queries, rules, selectorsOf, sets, textOf } from "./support/Monitoring.js"
import { pathTo, run } from "./support/Sandbox.js"

const alertsOf = (set) => [...new Set(rules(set).map(({ alert }) => alert))]
const each = test.each(Object.keys(sets))

each("every %s query is PromQL, reads only this installation, and keeps the labels that it shows", (set) => {
  expect(() => selectorsOf("sum(up{job=})")).toThrow()
  for (const { where, expr, shown } of queries(set)) {
    const selectors = selectorsOf(expr)
    const job = alertsOf(set).includes(where) ? sets[set].job : where === "$job" ? undefined : "$job"
    expect([...new Set(selectors.map(({ matchers }) => matchers.job))], where).toEqual([job])
    const [{ groupedBy }] = selectors
    if (groupedBy.length > 0) expect(groupedBy, where).toEqual(expect.arrayContaining(shown))
  }
})

// A healthy host has no sample with most of these values.
test("every phase, reason and state that a query names is a word of the product's", () => {
  const source = ["packages/core/src", "packages/gardener/src", "packages/operations/src", "packages/serverless/src"]
    .flatMap((root) => readdirSync(pathTo(root), { recursive: true }).map((file) => `${root}/${file}`))
    .filter((file) => file.endsWith(".ts") && !file.includes("/testing/"))
    .map((file) => readFileSync(pathTo(file), "utf8"))
    .join()
  const words = Object.keys(sets)
    .flatMap(queries)
    .flatMap(({ expr }) => selectorsOf(expr))
    .flatMap(({ matchers: { kind, phase, condition, status, reason, state, result } }) =>
      [kind, phase, condition, status, reason, state, result].flatMap((value) => value?.split("|") ?? []),
    )
  expect(words).toContain("DataLost")
  expect(words.filter((word) => !source.includes(`"${word}"`))).toEqual([])
})

each("every %s alert has a runbook, and every runbook an alert", (set) => {
  const { runbooks } = sets[set]
  const headings = readFileSync(pathTo(runbooks), "utf8").match(/(?<=^### )InfraProvider\w+$/gm)
  expect(headings).toEqual(alertsOf(set))
  for (const { alert, annotations } of rules(set)) {
    expect(annotations.runbook_url).toBe(`${runbooks}#${alert.toLowerCase()}`)
  }
})

test("every alert has a case in which it fires, and one in which it does not", () => {
  const checks = readdirSync(pathTo("charts/infra-provider/monitoring/tests"))
    .flatMap((file) => parse(textOf(`tests/${file}`)).tests)
    .flatMap(({ promql_expr_test }) => promql_expr_test)
  for (const alert of Object.keys(sets).flatMap(alertsOf)) {
    const outcomes = checks.filter(({ expr }) => expr.includes(`"${alert}"`)).map((it) => it.exp_samples.length > 0)
    expect(new Set(outcomes), alert).toEqual(new Set([true, false]))
  }
})

const render = async (monitoring) => {
  const args = ["template", "blue", pathTo("charts/infra-provider"), "--namespace=ops", "--values=-"]
  const input = JSON.stringify({ config: { installation: "test" }, monitoring })
  return parseAllDocuments(await run("helm", args, { input })).map((document) => document.toJS())
}

test("the chart gives the rules its own job, labels and runbooks, and the dashboard as it is", async () => {
  const [disabled, runbookUrl] = [["InfraProviderJobFailed"], "https://example.com/runbooks"]
  const objects = await render({
    serviceMonitor: { enabled: true },
    rules: { enabled: true, disabled, runbookUrl, alertLabels: { team: "db" } },
    dashboard: { enabled: true },
  })
  const ofKind = (kind) => objects.filter((object) => object?.kind === kind)
  // The Prometheus Operator names the job after the Service.
  const service = ofKind("Service").find(({ spec }) => spec.ports.some(({ name }) => name === "metrics"))
  const expected = rules()
    .filter(({ alert }) => !disabled.includes(alert))
    .map((rule) => ({
      ...rule,
      expr: rule.expr.replaceAll("infra-provider-metrics", service.metadata.name),
      labels: { ...rule.labels, namespace: "ops", team: "db" },
      annotations: { ...rule.annotations, runbook_url: `${runbookUrl}#${rule.alert.toLowerCase()}` },
    }))
  expect(ofKind("PrometheusRule")[0].spec.groups.flatMap((group) => group.rules)).toEqual(expected)
  const { data } = ofKind("ConfigMap").find(({ metadata }) => metadata.labels.grafana_dashboard === "1")
  expect(data).toEqual({ "infra-provider.json": textOf("dashboard.json") })
})

test("the chart refuses to disable an alert that does not exist", () =>
  expect(render({ rules: { enabled: true, disabled: ["NoHost"] } })).rejects.toThrow("there is no alert NoHost"))
