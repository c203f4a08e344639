export const partNames = [
  "upgrader",
  "nodeScore",
  "nodeScaler",
  "rebalancer",
  "recovery",
  "evicter",
  "rescheduler",
  "zoneEvicter",
  "startupTaint",
  "verticalSizing",
  "worker",
  "dataCleaner",
  "auditLog",
  "opsService",
  "apiLoad",
] as const

export type Part = (typeof partNames)[number]

/** Each is on, unless it is false here. */
export type Parts = { readonly [P in Part]?: boolean | undefined }

export const isOn = (parts: Parts, part: Part): boolean => parts[part] !== false
