import type { Profile } from "./Kinds.js"

const gibPerCore = { c6i: 2, m5: 4, m6i: 4, r6i: 8 }
const cores = { large: 2, xlarge: 4, "2xlarge": 8, "4xlarge": 16, "8xlarge": 32 }

/** The CloudProfile `aws`. Whichever version a Shoot asks for, its API server is the one that is installed. */
export const awsProfile: Profile = {
  type: "aws",
  kubernetes: { versions: ["1.33.5", "1.34.1", "1.34.3", "1.35.0"].map((version) => ({ version })) },
  machineImages: [{ name: "gardenlinux", versions: [{ version: "1877.5.0" }, { version: "1877.8.0" }] }],
  machineTypes: Object.entries(gibPerCore).flatMap(([family, ratio]) =>
    Object.entries(cores).map(([size, count]) => ({
      name: `${family}.${size}`,
      cpu: String(count),
      gpu: "0",
      memory: `${count * ratio}Gi`,
    })),
  ),
  volumeTypes: ["gp2", "gp3", "io1", "io2"].map((name) => ({ name, class: "standard" })),
  regions: ["us-west-2", "us-east-1", "eu-west-1"].map((name) => ({
    name,
    zones: ["a", "b", "c"].map((letter) => ({ name: `${name}${letter}` })),
  })),
}
