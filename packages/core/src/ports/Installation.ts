import { Context, Layer } from "effect"

interface InstallationOptions {
  /** Tells this control plane's cloud resources from another's. Changing it abandons all that exist. */
  readonly id: string
  /** Reconcile only objects of these ProviderTypes. Default: all. */
  readonly providerTypes?: ReadonlyArray<string> | undefined
}

/** Who this control plane is. */
export class Installation extends Context.Tag("@infra/core/Installation")<Installation, InstallationOptions>() {
  static layer(options: InstallationOptions): Layer.Layer<Installation> {
    return Layer.succeed(Installation, options)
  }
}
