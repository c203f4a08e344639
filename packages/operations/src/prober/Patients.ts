import type { Ref } from "@infra/core"
import type { Reading } from "../probe/Reading.js"
import type { Verdict } from "./Health.js"

/** What is remembered of one Cluster between probes. */
export interface Patient {
  readonly ref: Ref
  dueAt: number
  /** The latest last. */
  recent: ReadonlyArray<Verdict>
  reading: Reading | undefined
}

/** The Clusters that are being probed, by uid. */
export type Patients = Map<string, Patient>

/** Who is told what becomes of them. */
export interface Recorder {
  readonly observe: (patient: Patient, reading: Reading) => void
  readonly forget: (patient: Patient) => void
}

export const discharge = (patients: Patients, uid: string, { forget }: Recorder): void => {
  const patient = patients.get(uid)
  patients.delete(uid)
  if (patient) forget(patient)
}
