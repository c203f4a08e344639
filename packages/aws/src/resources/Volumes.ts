import type { Filter } from "@aws-sdk/client-ec2"
import type { CloudCall } from "@infra/core"
import { Array as Arrays, Effect } from "effect"
import type { Session } from "../Session.js"
import { filtered } from "./Ec2.js"

/** A volume or a snapshot. */
interface KeyUser {
  readonly id: string
  readonly deleting: boolean
}

const valuesPerFilter = 200
const MaxResults = 500

const volumesWith = (session: Session, region: string, filter: Filter) =>
  filtered(
    filter,
    (query) =>
      session
        .ec2(region)
        .read("DescribeVolumes", (client, abort) => client.describeVolumes({ ...query, MaxResults }, abort)),
    (page) => page.Volumes?.filter(({ State }) => State !== "deleted"),
  )

/** It asks with a filter, because asking by id fails as a whole at the first that is missing. */
export const missing = (
  session: Session,
  region: string,
  ids: ReadonlyArray<string>,
): CloudCall<ReadonlyArray<string>> =>
  Effect.gen(function* () {
    const volumes = yield* Effect.forEach(Arrays.chunksOf(ids, valuesPerFilter), (Values) =>
      volumesWith(session, region, { Name: "volume-id", Values }),
    )
    const present = new Set(volumes.flat().map(({ VolumeId }) => VolumeId))
    return ids.filter((id) => !present.has(id))
  })

/** The account's volumes and snapshots that need the key with this ARN. EC2 has no filter for that. */
export const encryptedWith = (session: Session, region: string, key: string): CloudCall<ReadonlyArray<KeyUser>> =>
  Effect.gen(function* () {
    const encrypted = { Name: "encrypted", Values: ["true"] }
    // Volumes come first: a snapshot that is taken just before its volume goes then shows in one list or the other.
    const volumes = yield* volumesWith(session, region, encrypted)
    const snapshots = yield* filtered(
      encrypted,
      (query) =>
        session
          .ec2(region)
          .read("DescribeSnapshots", (client, abort) =>
            client.describeSnapshots({ ...query, OwnerIds: [session.accountId], MaxResults }, abort),
          ),
      (page) => page.Snapshots,
    )
    const needsKey = ({ KmsKeyId }: { readonly KmsKeyId?: string | undefined }) => KmsKeyId === key
    return [
      ...volumes.filter(needsKey).map(({ VolumeId = "", State }) => ({ id: VolumeId, deleting: State === "deleting" })),
      ...snapshots.filter(needsKey).map(({ SnapshotId = "" }) => ({ id: SnapshotId, deleting: false })),
    ]
  })
