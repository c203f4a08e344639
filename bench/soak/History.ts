import { isReady } from "@infra/core"
import { type JobKind, jobKinds, nameOf, type ObjectOf, type World } from "./World.js"

/** The Imports whose rows a Cluster or a Backup may have, and those that it must have. */
interface Contents {
  readonly may: Set<string>
  readonly must: Set<string>
}

/** What is remembered of jobs, which may be gone by the time that they are judged. No name is used twice. */
export class History {
  /** Each as it was last seen. */
  readonly jobs = new Map<string, { readonly kind: JobKind; readonly job: ObjectOf<JobKind> }>()
  /** The uids of those whose Cluster was being changed while they ran. */
  readonly disturbed = new Set<string>()
  /** The uids of those that were open during an upgrade of their Network's Kubernetes. */
  readonly upgraded = new Set<string>()
  private readonly versions = new Map<string, string>()
  private readonly contents = new Map<string, Contents>()

  contentsOf(name: string): Contents {
    const found = this.contents.get(name) ?? { may: new Set(), must: new Set() }
    this.contents.set(name, found)
    return found
  }

  observe(world: World): void {
    const copy = (from: Iterable<string>, to: Set<string>) => {
      for (const name of from) to.add(name)
    }
    const load = ({ spec, status }: ObjectOf<JobKind>, { may, must }: Contents) => {
      copy(may, this.contentsOf(spec.clusterName).may)
      if (status.result === "Succeeded") copy(must, this.contentsOf(spec.clusterName).must)
    }
    for (const backup of world.Backup) {
      const before = this.jobs.get(backup.metadata.uid)?.job
      const [source, own] = [this.contentsOf(backup.spec.clusterName), this.contentsOf(nameOf(backup))]
      if (!before) copy(source.must, own.must)
      if (!before?.status.result) copy(source.may, own.may)
    }
    for (const job of world.Import) load(job, { may: new Set([nameOf(job)]), must: new Set([nameOf(job)]) })
    for (const job of world.Restore) load(job, this.contentsOf(job.spec.backupName))
    const changing = world.Cluster.filter((cluster) => !isReady(cluster)).map(nameOf)
    const upgrading = this.upgrading(world)
    const moving = world.Cluster.filter(({ spec }) => upgrading.includes(spec.network)).map(nameOf)
    for (const kind of jobKinds) {
      for (const job of world[kind]) {
        const { metadata, spec, status } = job
        const wasOpen = !this.jobs.get(metadata.uid)?.job.status.result
        if (wasOpen && status.startedAt && changing.includes(spec.clusterName)) this.disturbed.add(metadata.uid)
        if (wasOpen && moving.includes(spec.clusterName)) this.upgraded.add(metadata.uid)
        this.jobs.set(metadata.uid, { kind, job })
      }
    }
  }

  /** The Networks that are behind their Provider, or have caught up since the last look. */
  private upgrading(world: World): ReadonlyArray<string> {
    return world.Network.filter(({ metadata: { uid }, spec, status }) => {
      const version = status.dataPlane?.kubernetesVersion
      if (!version) return false
      const before = this.versions.get(uid) ?? version
      this.versions.set(uid, version)
      const wanted = world.Provider.find((one) => nameOf(one) === spec.provider)?.spec.gardener?.kubernetesVersion
      return before !== version || !version.startsWith(wanted ?? version)
    }).map(nameOf)
  }
}
