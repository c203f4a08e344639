import type { Job, JobStatus } from "../../api/JobStatus.js"
import type { Ending } from "../turns/Table.js"
import * as Turn from "../turns/Turn.js"
import { findPlace } from "./Target.js"
import type { Venue } from "./Work.js"

/** A job that has the Cluster of its own namespace to itself. */
export const onCluster = <J extends Job>(typeOf: (job: J) => Ending): Venue<J, JobStatus> => ({
  findPlace,
  awaitTurn: (job, { cluster }) => Turn.awaitTurn(cluster, typeOf(job), job),
  takeTurn: (job, { cluster }) => Turn.takeTurn(cluster, typeOf(job), job),
  markTurn: (job, { cluster }) => Turn.markTurn(cluster, typeOf(job), job),
  returnTurn: Turn.returnTurn,
})
