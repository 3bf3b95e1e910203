// Shows the plugins that a host loads from outside its settings folder, read-only. A marketplace is often a
// whole repository, so only its catalogue and the plugins listed there are shown.
import { join, resolve } from "node:path";
import { printableShellWord } from "../../../base/display.js";
import { readRealFile } from "../../../base/files.js";
import { isWithin, tryLstat } from "../../../base/paths.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { traceUnlessLoop } from "../../boundary/glob-search.js";
import type { Grants } from "../../boundary/grants.js";
import { type Exposure, leadsThroughExposed } from "../../boundary/trusted-programs.js";
import type { FileView } from "../../boundary/view.js";
import type { PluginPath } from "./model.js";

interface PluginParts {
  readonly view: FileView;
  readonly grants: Grants;
  readonly exposure: Exposure;
}

/**
 * Call it before hiding, so that denied paths and logins stay hidden. Returns the paths that it showed, which
 * the caller must have masked, and one note for each plugin or marketplace that stays outside.
 */
export function carryPlugins(
  plugins: readonly PluginPath[],
  { view, grants, exposure }: PluginParts,
): { shown: string[]; notes: string[] } {
  const shown: string[] = [];
  const notes = new Map<string, string>();
  for (const { path, namedIn, catalogue } of plugins) {
    const root = traceUnlessLoop(path)?.real;
    if (!root || !tryLstat(root) || view.shows(root)) continue;
    const list = catalogue && tryLstat(root)?.isDirectory() ? join(path, catalogue) : undefined;
    const parts = list ? [list, ...listSources(list, path)] : [path];
    const reals = parts.map((part) => traceUnlessLoop(part)?.real ?? "/");
    // Whoever can write the settings, a link on the way or the catalogue could otherwise choose what is shown.
    const isChosenByAgent =
      [namedIn, ...(list ? [list] : [])].some((file) => leadsThroughExposed(file, exposure)) ||
      parts.some((part) => traceUnlessLoop(part)?.links.some((link) => exposure.isExposed(link.path)));
    const isConfined = reals.every(
      (real) => isWithin(real, root) && (!tryLstat(real) || grants.isSafeToShow(real)),
    );
    if (isChosenByAgent || !isConfined) {
      const reason = isChosenByAgent
        ? "an agent could have changed what is listed"
        : "other files would show too";
      const remedy = `to load them, add --allow-read ${printableShellWord(root)}`;
      notes.set(root, `the plugins in ${path} stay outside: ${reason}; ${remedy}`);
    } else {
      shown.push(...reals.filter((real) => !view.shows(real)));
      view.grant(parts, "read");
    }
  }
  return { shown, notes: [...notes.values()] };
}

/** The local folders that a catalogue lists. The host keeps the plugins from other sources in its own folder. */
function listSources(catalogue: string, root: string): string[] {
  let content: unknown;
  try {
    content = JSON.parse(readRealFile(traceUnlessLoop(catalogue)?.real ?? catalogue).toString());
  } catch {
    return []; // The host cannot load it either, and reports that itself.
  }
  const { plugins, metadata } = isJsonMapping(content) ? content : {};
  const base = isJsonMapping(metadata) && typeof metadata.pluginRoot === "string" ? metadata.pluginRoot : ".";
  return (Array.isArray(plugins) ? plugins : []).flatMap((plugin) => {
    const source = isJsonMapping(plugin) ? plugin.source : undefined;
    if (typeof source !== "string" || source.includes("\0")) return [];
    return source.startsWith(".") ? resolve(root, source) : resolve(root, base, source);
  });
}
