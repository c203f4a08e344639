/** What the alert rules and the dashboard ask of the host's metrics. */

import { readFileSync } from "node:fs"
import { parser } from "@prometheus-io/lezer-promql"
import { expect } from "vitest"
import { parse } from "yaml"
import { pathTo } from "./Sandbox.js"

export const textOf = (name) => readFileSync(pathTo(`charts/infra-provider/monitoring/${name}`), "utf8")

/** The files of the host, and those of the other roles. */
export const sets = {
  host: { prefix: "", job: "infra-provider-metrics", runbooks: "docs/monitoring.md" },
  operations: { prefix: "operations-", job: "infra-provider-ops", runbooks: "docs/operations/alerts.md" },
}

export const rules = (set = "host") =>
  parse(textOf(`${sets[set].prefix}rules.yaml`)).groups.flatMap((group) => group.rules)

const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found)

/** Each query, and the labels of its result that a message, a legend or a variable shows. */
export const queries = (set = "host") => {
  const { panels, templating } = JSON.parse(textOf(`${sets[set].prefix}dashboard.json`))
  const ofRules = rules(set).map(({ alert, expr, annotations }) => ({
    where: alert,
    expr,
    shown: captures(annotations.description, /\$labels\.(\w+)/g),
  }))
  const ofPanels = panels.flatMap(({ title, targets = [] }) =>
    targets.map(({ expr, legendFormat = "" }) => ({
      where: title,
      expr: expr.replaceAll("$__rate_interval", "5m"),
      shown: captures(legendFormat, /\{\{(\w+)\}\}/g),
    })),
  )
  const ofVariables = templating.list
    .filter(({ type }) => type === "query")
    .map(({ name, query }) => {
      const [, expr, label] = /^label_values\((.*), (\w+)\)$/.exec(query)
      return { where: `$${name}`, expr, shown: [label] }
    })
  return [...ofRules, ...ofPanels, ...ofVariables]
}

/** Throws unless it is PromQL. Gives each selector with its matchers, and the labels by which it is grouped or joined. */
export const selectorsOf = (expr) => {
  const text = ({ from, to }) => expr.slice(from, to)
  const labelsAround = (node, clause) => {
    if (!node) return []
    const names = node.getChild(clause)?.getChild("GroupingLabels").getChildren("LabelName") ?? []
    return [...names.map(text), ...labelsAround(node.parent, clause)]
  }
  // What stands after `and` or `unless` gives the result none of its labels.
  const isFilter = (node) =>
    node &&
    ((node.parent?.lastChild.from === node.from && (node.parent.getChild("And") || node.parent.getChild("Unless"))) ||
      isFilter(node.parent))
  const selectors = []
  const enter = ({ name, node }) => {
    if (name !== "VectorSelector") return
    const matchers = (node.getChild("LabelMatchers")?.getChildren("UnquotedLabelMatcher") ?? []).map((matcher) => [
      text(matcher.getChild("LabelName")),
      JSON.parse(text(matcher.getChild("StringLiteral"))),
    ])
    selectors.push({
      metric: text(node.getChild("Identifier")),
      matchers: Object.fromEntries(matchers),
      groupedBy: isFilter(node) ? [] : labelsAround(node, "AggregateModifier"),
      joinedOn: labelsAround(node, "MatchingModifierClause"),
    })
  }
  parser.configure({ strict: true }).parse(expr).iterate({ enter })
  return selectors
}

/** What a ServiceMonitor or Thanos puts on each series. A metric's own label of that name would be renamed or lost. */
const targetLabels = ["job", "instance", "pod", "namespace", "service", "container", "endpoint", "cluster"]

/** The label names of each metric that has a sample. */
const labelsIn = (scrape) => {
  const found = new Map([["up", new Set()]])
  for (const [, metric, labels = ""] of scrape.matchAll(/^(\w+)(?:\{(.*)\})? \S+$/gm)) {
    found.set(metric, new Set([...(found.get(metric) ?? []), ...captures(labels, /(\w+)="(?:[^"\\]|\\.)*"/g)]))
  }
  return found
}

/** Give it the scrape of a leader that has built a Cluster in a cloud, and runs a changefeed. */
export const expectAnsweredBy = (scrape) => {
  const served = labelsIn(scrape)
  const has = (metric, label) => served.get(metric)?.has(label) || ["job", "instance", "pod"].includes(label)
  const missing = queries().flatMap(({ where, expr, shown }) => {
    const selectors = selectorsOf(expr)
    const lacking = selectors.flatMap(({ metric, matchers, groupedBy, joinedOn }) => {
      if (!served.has(metric)) return [metric]
      const labels = [...Object.keys(matchers), ...groupedBy, ...joinedOn]
      return labels.filter((label) => !has(metric, label)).map((label) => `${metric}{${label}}`)
    })
    const unshown = shown.filter((label) => !selectors.some(({ metric }) => has(metric, label)))
    return [...lacking, ...unshown].map((what) => `${where}: ${what}`)
  })
  expect(missing).toEqual([])
  expect([...served].filter(([, labels]) => targetLabels.some((label) => labels.has(label)))).toEqual([])
}
