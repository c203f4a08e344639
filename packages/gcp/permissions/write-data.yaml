title: infra-provider write data
description: Changes and deletes backup buckets, their files, and volume keys. Grant it with the condition.
stage: GA
includedPermissions:
  - cloudkms.cryptoKeyVersions.create
  - cloudkms.cryptoKeyVersions.destroy
  - cloudkms.cryptoKeyVersions.restore
  - cloudkms.cryptoKeyVersions.update
  - cloudkms.cryptoKeys.create
  - cloudkms.cryptoKeys.setIamPolicy
  - cloudkms.cryptoKeys.update
  - storage.buckets.delete
  - storage.buckets.setIamPolicy
  - storage.buckets.update
  - storage.managedFolders.create
  - storage.managedFolders.delete
  - storage.managedFolders.setIamPolicy
  - storage.objects.create
  - storage.objects.delete
