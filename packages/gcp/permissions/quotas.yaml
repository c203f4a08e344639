title: infra-provider quotas
description: Reads Compute's quotas, for the quota exporter. Grant it without a condition.
stage: GA
includedPermissions:
  - compute.networks.list
  - compute.projects.get
  - compute.regions.get
  - resourcemanager.projects.get
