// The SDKs are pinned, so their notice about the Node versions of future releases is only noise in the log.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true"

const args = process.argv.slice(2)

// Loading Effect takes many times as long as starting Node, so the bare question is answered without it.
if (args.length === 1 && args[0] === "--version") console.log((await import("./cli/Release.js")).versionLine)
else if (args[0] === "gateway") {
  // The dispatcher loads the host's settings and with them the controllers, which a gateway would hold for life.
  const [{ command }, { run }] = [await import("./cli/gateway/Command.js"), await import("./cli/Process.js")]
  run(command, args.slice(1))
} else await (await import("./cli/Start.js")).start(args)
