/** The request units that each keyspace has used. They are counted in memory, since each command adds one. */
export interface Usage {
  readonly add: (clusterId: string, keyspace: string) => void
  readonly of: (clusterId: string, keyspace: string) => number
}

export const make = (): Usage => {
  const units = new Map<string, number>()
  const of: Usage["of"] = (clusterId, keyspace) => units.get(`${clusterId}/${keyspace}`) ?? 0
  return { of, add: (clusterId, keyspace) => void units.set(`${clusterId}/${keyspace}`, of(clusterId, keyspace) + 1) }
}
