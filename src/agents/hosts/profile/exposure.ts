// Lists what a profile would expose, for the person who decides whether to trust it. It lists every part,
// whether or not its condition holds today, because the user's variables may differ at the next run.
import { VENDOR_DEFAULTS } from "../../../policy/constitution/settings.js";
import type { ProfileDefinition } from "./format.js";
import { listAdditions, listExposedPaths } from "./limits.js";
import { resolvePaths } from "./paths.js";
import { asText, listOf } from "./placeholders.js";

/** Returns the values under each label. `describePath` says where a path leads. */
export function describeExposure(
  definition: ProfileDefinition,
  describePath: (path: string) => string,
): Record<string, readonly string[]> {
  const { models = [], tools = {} } = definition;
  const { shown, read } = listExposedPaths(definition);
  const layers = listAdditions(definition);
  const logins = models.flatMap(({ kind, key, subscription, keyless, url = VENDOR_DEFAULTS[kind].url }) => {
    const sent = [
      ...listOf(key),
      ...(subscription ? ["your subscription"] : []),
      ...(keyless ? ["no key"] : []),
    ];
    return sent.map((login) => `${login} to ${listOf(url).join(" or ")}`);
  });
  const rows = {
    profile: [definition.profile],
    programs: definition.programs,
    sends: logins,
    "shows as it is": shown.map(describePath),
    "reads outside": read.map(describePath),
    // These show whatever the user's files name or import at the time of the run.
    "also shows": (["instructions", "plugins", "memory"] as const).flatMap((key) =>
      definition[key] ? `${key}: ${asText(definition[key])}` : [],
    ),
    "can start servers of": definition.servers ?? [],
    "leaves out of the summary": definition.upkeep ? [asText(definition.upkeep)] : [],
    adapter: listOf(definition.adapter),
    replaces: Object.values(resolvePaths(definition).folders).map(describePath),
    generates: layers.flatMap(({ files = {} }) =>
      Object.entries(files).map(([path, { from, keep }]) =>
        [path, from && `from ${from}`, keep && `with any secrets in ${keep.join(", ")}`]
          .filter(Boolean)
          .join(", "),
      ),
    ),
    variables: layers.flatMap(({ variables = {} }) =>
      Object.entries(variables).map(([name, value]) =>
        value === null ? `${name} is withheld` : `${name}=${value}`,
      ),
    ),
    arguments: layers.flatMap((layer) =>
      (layer.arguments ?? []).map((item) => (typeof item === "object" ? item.add.join(" ") : asText(item))),
    ),
    tools: Object.entries(tools).map(([name, entry]) => `${name}: ${JSON.stringify(entry)}`),
  };
  return Object.fromEntries(Object.entries(rows).map(([label, values]) => [label, [...new Set(values)]]));
}
