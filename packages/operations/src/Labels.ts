import type { Ref } from "@infra/core"

/** How a metric names one object. To a scraper, `namespace` is the pod's. */
export const names = ["object_namespace", "object_name"] as const

export const of = ({ namespace = "", name }: Ref): Readonly<Record<(typeof names)[number], string>> => ({
  object_namespace: namespace,
  object_name: name,
})
