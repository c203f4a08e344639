import { conditionOf, type Status } from "../runtime/Status.js"

const validReason = /^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$/

/**
 * The rules of kstatus and of the API conventions that a status breaks, as sentences. It is for an object whose
 * controller has finished a run on its current spec.
 */
export const statusViolations = ({
  metadata: { generation = 0 },
  status,
}: {
  readonly metadata: { readonly generation?: number | undefined }
  readonly status: Status
}): ReadonlyArray<string> => {
  const { conditions = [], observedGeneration } = status
  const [ready, reconciling, stalled] = ["Ready", "Reconciling", "Stalled"].map((type) => conditionOf(status, type))
  const generations = [observedGeneration, ...conditions.map((condition) => condition.observedGeneration ?? 0)]
  const rules: Record<string, boolean> = {
    "Ready must be present": ready !== undefined,
    "no condition type may repeat": new Set(conditions.map(({ type }) => type)).size === conditions.length,
    "Reconciling and Stalled must not both be present": !(reconciling && stalled),
    "Reconciling and Stalled must be removed, not set to False": [reconciling, stalled].every(
      (c) => !c || c.status === "True",
    ),
    "Reconciling or Stalled implies that Ready is False": !(reconciling || stalled) || ready?.status === "False",
    "no observedGeneration may exceed the generation": generations.every((observed) => observed <= generation),
    "Ready=True needs the current generation":
      ready?.status !== "True" || (observedGeneration === generation && ready.observedGeneration === generation),
    "each reason must be one CamelCase word": conditions.every(({ reason }) => validReason.test(reason)),
    "each lastTransitionTime must be in whole seconds": conditions.every((c) =>
      /^[\d-]{10}T[\d:]{8}Z$/.test(c.lastTransitionTime),
    ),
  }
  return Object.keys(rules).filter((rule) => !rules[rule])
}
