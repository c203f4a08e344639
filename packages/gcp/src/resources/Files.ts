import { CloudError, type Files } from "@infra/core"
import { Effect } from "effect"
import { unlessGone } from "../Service.js"
import type { Session } from "../Session.js"

/** Each file takes a call of its own. */
const batchSize = 100

/** Unfinished uploads can't be listed here. Google drops resumable ones after a week, and the bucket's rule the others. */
export const of = ({ storage }: Session, bucket: string): Files => ({
  has: (name) =>
    storage
      .read("objects.get", (client) => client.bucket(bucket).file(name).getMetadata())
      .pipe(
        unlessGone,
        Effect.map((answer) => answer !== undefined),
      ),
  put: (name, content) =>
    Effect.asVoid(
      storage.change("objects.create", (client) =>
        client.bucket(bucket).file(name).save(content, { resumable: false }),
      ),
    ),
  removalIn: (prefix) =>
    Effect.gen(function* () {
      const query = { prefix: `${prefix}/`, versions: true, maxResults: batchSize, autoPaginate: false }
      const list = (pageToken?: string) =>
        storage.read("objects.list", (client) => client.bucket(bucket).getFiles({ ...query, pageToken }))
      // A page may be empty and still not be the last.
      const [files] = yield* Effect.iterate(yield* list(), {
        while: ([found, next]) => found.length === 0 && next?.pageToken !== undefined,
        body: ([, next]) => list(next?.pageToken),
      })
      if (files.some(({ name }) => !name.startsWith(query.prefix))) {
        const message = `Asked for the files in ${query.prefix}, the bucket ${bucket} listed others, so none is deleted`
        return yield* new CloudError({ kind: "Invalid", message })
      }
      const remove = ({ name, metadata: { generation } }: (typeof files)[number]) =>
        unlessGone(
          storage.change("objects.delete", (client) => client.bucket(bucket).file(name, { generation }).delete()),
        )
      return files.length > 0 ? Effect.forEach(files, remove, { concurrency: 10, discard: true }) : undefined
    }).pipe(unlessGone),
})
