import { Crd, Kube } from "@infra/core"
import { Effect } from "effect"
import { afterAll, beforeAll } from "vitest"
import { Gadget, kubeContract } from "../packages/core/test/support/KubeContract.js"
import { kubectl, sandbox } from "./support/Sandbox.js"

beforeAll(async () => {
  await kubectl.apply(Crd.manifest(Gadget))
  await kubectl("wait", "--for=condition=Established", "crd/gadgets.test.example.com")
})

afterAll(() => kubectl.remove(Crd.manifest(Gadget)))

kubeContract("on kube-apiserver", {
  layer: Kube.layer({ kubeconfig: sandbox.env.KUBECONFIG, fieldManager: "contract" }),
  pause: Effect.sleep("100 millis"),
})
