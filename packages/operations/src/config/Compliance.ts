import { type Cluster, type ConfigDocument, Json, labels } from "@infra/core"
import { Rules as Core, components, Documents, normalizeVersion } from "@infra/core/internal"
import type { Fault } from "@infra/webhooks"
import { Predicate } from "effect"
import type { ConfigSource, Rules } from "./ConfigSource.js"

// The rules of a ConfigSource, as they apply to a document and to a Cluster. Nothing here has an effect.

type Server = (typeof Documents.servers)[number]
type Proposed = Core.Proposed<Cluster>

export const providerTypeOf = ({ metadata }: Proposed): string => metadata.labels?.[labels.providerType] ?? ""

export const governs = ({ spec: { providerTypes } }: ConfigSource, cluster: Proposed): boolean =>
  providerTypes?.includes(providerTypeOf(cluster)) ?? true

/** Whether the first is the second, or lies within it. Go's TOML reader takes keys in any case. */
const isWithin = (key: string, outer: string) => `${key}.`.toLowerCase().startsWith(`${outer}.`.toLowerCase())

const isInLine = (version: string, line: string) => isWithin(normalizeVersion(version), normalizeVersion(line))

/** So that neither `"false"` nor `False` gets past a rule about `false`. */
const isAlike = (a: unknown, b: unknown) => `${a}`.toLowerCase() === `${b}`.toLowerCase()

interface Offence {
  readonly path: ReadonlyArray<string>
  readonly value: unknown
  readonly problem: string
}

const offencesIn = (rules: Rules, server: Server, settings: unknown = {}): ReadonlyArray<Offence> =>
  Core.settings.leavesOf(settings, []).flatMap(([path, value]) => {
    const key = path.join(".")
    const forbidden = rules.forbiddenSettings?.find(
      (rule) =>
        rule.component === server &&
        isWithin(key, rule.key) &&
        (rule.values?.some((one) => isAlike(one, value)) ?? true),
    )
    if (forbidden) return [{ path, value, problem: forbidden.values ? "has a forbidden value" : "is forbidden" }]
    const undone = rules.requiredSettings?.find((rule) => {
      const [isBelow, isAbove] = [isWithin(key, rule.key), isWithin(rule.key, key)]
      if (rule.component !== server || !(isBelow || isAbove)) return false
      // A value in the place of a table removes all that was in it.
      return !isBelow || (rule.value !== undefined && !(isAbove && Json.equals(rule.value, value)))
    })
    const wanted = undone?.value === undefined ? "set" : JSON.stringify(undone.value)
    return undone ? [{ path, value, problem: `must leave ${undone.key} ${wanted}` }] : []
  })

export const faultsOf = (
  { metadata, spec: { compliance } }: ConfigSource,
  { spec }: Proposed,
): ReadonlyArray<Fault> => {
  const { allowedVersions: allowed } = compliance
  const by = `, by the rules of ConfigSource ${metadata.name}`
  return [
    ...(!allowed || allowed.some((line) => isInLine(spec.version, line))
      ? []
      : [
          {
            field: "spec.version",
            value: normalizeVersion(spec.version),
            problem: `must be of ${allowed.join(", ")}${by}`,
          },
        ]),
    ...components.flatMap((component) =>
      offencesIn(compliance, component, spec[component]?.config).map(({ path, value, problem }) => ({
        field: Core.settings.fieldOf(component, path),
        value,
        problem: problem + by,
      })),
    ),
  ]
}

const overlaysOf = ({ defaults, ...named }: ConfigDocument) => [
  ["defaults", defaults] as const,
  ...Object.entries(named).flatMap(([section, all]) =>
    Object.entries(all).map(([name, overlay]) => [`${section}.${name}`, overlay] as const),
  ),
]

const nobody = { providerType: "", version: "", namespace: "", cluster: "" }

/** The document's values are not quoted. A version that a Cluster still runs may keep its config. */
export const problemsOf = (
  rules: Rules,
  document: ConfigDocument,
  clusters: ReadonlyArray<Cluster>,
): ReadonlyArray<string> => {
  const { allowedVersions: allowed, requiredSettings = [] } = rules
  const isWanted = (key: string) =>
    (allowed?.some((line) => isInLine(key, line) || isInLine(line, key)) ?? true) ||
    clusters.some(({ spec, status }) =>
      [spec.version, status.version].some((version) => version && isInLine(version, key)),
    )
  const { settings } = Documents.resolve({ defaults: document.defaults }, nobody)
  const isSet = ({ component, key, value }: (typeof requiredSettings)[number]) => {
    const found = key
      .split(".")
      .reduce<unknown>(
        (table, part) => (Predicate.isRecord(table) && Object.hasOwn(table, part) ? table[part] : undefined),
        settings[component],
      )
    return value === undefined ? found !== undefined : Json.equals(found, value)
  }
  return [
    ...Object.keys(document.versions ?? {})
      .filter((key) => !isWanted(key))
      .map((key) => `versions.${key}: is not of ${allowed?.join(", ")}`),
    ...requiredSettings
      .filter((rule) => !isSet(rule))
      .map(
        ({ component, key, value }) =>
          `defaults.settings.${component}.${key}: must be ${JSON.stringify(value) ?? "set"}`,
      ),
    ...overlaysOf(document).flatMap(([place, overlay]) =>
      Documents.servers.flatMap((server) =>
        offencesIn(rules, server, overlay.settings?.[server]).map(
          ({ path, problem }) => `${place}.settings.${server}.${path.join(".")}: ${problem}`,
        ),
      ),
    ),
  ]
}
