export const compare = (a: string, b: string): number => a.localeCompare(b, "en", { numeric: true })

export const minorOf = (version: string): number => Number(version.split(".")[1])

/** The newest of the offered versions, or the newest that begins with `prefix`. */
export const newest = (offered: ReadonlyArray<{ readonly version: string }>, prefix = ""): string | undefined =>
  offered
    .map(({ version }) => version)
    .filter((version) => version.startsWith(prefix))
    .sort(compare)
    .at(-1)
