import { Plan } from "@infra/core/internal"
import { expect, test } from "vitest"
import { linesOf } from "../src/cli/plan/Text.js"

const nothing = { fields: [], changes: [], unknown: [], open: false, warnings: [], errors: [] }

const textOf = (action, ...kinds) => {
  const entries = kinds.map((kind, i) => ({ ...nothing, kind, name: `object-${i}`, action }))
  return linesOf(entries, Plan.summaryOf(entries, 0))
}

test.each(["create", "delete", "none"])("a plan names each kind whose controllers did not run: %s", (action) =>
  expect(textOf(action, "Gateway", "Cluster", "Branch", "Branch", "ChaosExperiment").at(-2)).toBe(
    "Not planned: what the controllers of ChaosExperiment, Branch, Gateway would do.",
  ),
)

test("a plan of the host's kinds, Secrets and Namespaces has no such line", () =>
  expect(textOf("none", "Account", "Cluster", "Secret", "Namespace")).toEqual(["No changes."]))
