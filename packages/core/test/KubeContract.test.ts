import { World } from "@infra/core/testing"
import { TestClock } from "effect"
import { kubeContract } from "./support/KubeContract.js"

kubeContract("in memory", { layer: World.layer, pause: TestClock.adjust("100 millis") })
