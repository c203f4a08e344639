/** A container's mounts as folders of this machine, for a real process to read. */

import * as fs from "node:fs"
import * as path from "node:path"
import type { Kube, KubeError } from "@infra/core/kube"
import type { Waiting } from "@infra/core/runtime"
import { Effect } from "effect"
import type { Container } from "../kubernetes/Containers.js"
import type { Pod } from "../kubernetes/Workloads.js"
import { attempt, type SandboxError } from "../SandboxError.js"
import * as Mounts from "./Mounts.js"

interface Projection {
  /** Turns a mounted path, alone or after `--flag=`, into the one on this machine. Other text stays as it is. */
  readonly relocate: (text: string) => string
  /** Brings Secrets and ConfigMaps up to date. Files stay as they were when their object has gone. */
  readonly refresh: Effect.Effect<void, never, Kube>
}

/** As a kubelet does it: each name is a link through `..data`, so one rename changes all the files at once. */
const swap = (folder: string, files: ReadonlyMap<string, string>) => {
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 })
  const version = fs.mkdtempSync(`${folder}/..`)
  for (const [file, content] of files) {
    fs.mkdirSync(path.dirname(path.join(version, file)), { recursive: true })
    fs.writeFileSync(path.join(version, file), content)
  }
  fs.symlinkSync(path.basename(version), path.join(folder, "..data_tmp"))
  fs.renameSync(path.join(folder, "..data_tmp"), path.join(folder, "..data"))
  const [present, wanted] = [fs.readdirSync(folder), fs.readdirSync(version)]
  for (const name of wanted.filter((name) => !present.includes(name))) {
    fs.symlinkSync(path.join("..data", name), path.join(folder, name))
  }
  for (const name of present.filter((name) => !["..data", path.basename(version), ...wanted].includes(name))) {
    fs.rmSync(path.join(folder, name), { recursive: true })
  }
}

/** The folders are under `root`. Any volume that the API does not fill starts empty, and lasts as long as `root`. */
export const make = (
  pod: Pod,
  { volumeMounts = [] }: Container,
  root: string,
): Effect.Effect<Projection, SandboxError | Waiting | KubeError, Kube> =>
  Effect.gen(function* () {
    const places: Array<{ readonly from: string; readonly to: string }> = []
    const updates: Array<Effect.Effect<void, unknown, Kube>> = []
    for (const [i, { name, mountPath, subPath = "" }] of volumeMounts.entries()) {
      const volume = Mounts.volumesOf(pod).find((one) => one.name === name)
      if (!volume) continue
      const isFilled = volume.secret || volume.configMap || volume.projected
      const folder = path.join(root, isFilled ? `${name}.${i}` : name)
      const to = path.join(folder, subPath)
      places.push({ from: path.resolve("/", mountPath), to })
      let written: string | undefined
      const update = Effect.flatMap(Mounts.contentOf(pod, volume), (files) =>
        attempt(`write ${folder}`, () => {
          const content = JSON.stringify([...files])
          if (content !== written) swap(folder, files)
          written = content
        }),
      )
      yield* isFilled ? update : attempt(`make ${to}`, () => void fs.mkdirSync(to, { recursive: true }))
      // A kubelet never updates what is mounted by `subPath`.
      if (isFilled && !subPath) updates.push(update)
    }
    const deepestFirst = places.toSorted((a, b) => b.from.length - a.from.length)
    return {
      relocate: (text) => {
        const [flag = ""] = /^--?[\w.-]+=/.exec(text) ?? []
        const file = text.slice(flag.length)
        const place = deepestFirst.find(({ from }) => file === from || file.startsWith(`${from}/`))
        return place ? flag + place.to + file.slice(place.from.length) : text
      },
      refresh: Effect.forEach(updates, Effect.ignore, { discard: true }),
    }
  })
