// Shows the plugins that a host loads from outside its settings folder, read-only. A marketplace is often a
// whole repository, so only its catalogue and the plugins listed there are shown.
import { join, resolve } from "node:path";
import { printableShellWord } from "../../../base/display.js";
import { readRealFile } from "../../../base/files.js";
import { isWithin, tracePath, tryLstat } from "../../../base/paths.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { traceUnlessLoop } from "../../boundary/glob-search.js";
import type { Grants } from "../../boundary/grants.js";
import type { RunSpec } from "../../boundary/model.js";
import { type Exposure, leadsThroughExposed } from "../../boundary/trusted-programs.js";
import type { FileView } from "../../boundary/view.js";
import { listHiddenSettings } from "../guard.js";
import type { PluginPath } from "./model.js";

interface PluginParts {
  readonly view: FileView;
  readonly spec: RunSpec;
  readonly grants: Grants;
  readonly exposure: Exposure;
}

/**
 * Call it before hiding, so that denied paths and logins stay hidden. Returns the paths that it showed, which
 * the caller must have masked, and one note for each plugin or marketplace that stays outside.
 */
export function carryPlugins(
  plugins: readonly PluginPath[],
  { view, spec, grants, exposure }: PluginParts,
): { shown: string[]; shared: string[]; notes: string[] } {
  const shown: string[] = [];
  const shared: string[] = [];
  const { profile, workspace } = spec;
  const isAmong = (real: string, paths: readonly string[] = []): boolean =>
    paths.some((each) => isWithin(real, tracePath(each).real));
  const hidden = profile && listHiddenSettings(profile, workspace);
  const notes = new Map<string, string>();
  for (const { path, namedIn, catalogue } of plugins) {
    const root = traceUnlessLoop(path)?.real;
    if (!root || !tryLstat(root)) continue;
    const isInOtherAgent = isAmong(root, hidden);
    if (view.shows(root) && !isInOtherAgent) continue;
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
    // Of another agent's folder, only the subfolders that hold its skills and plugins can be shared.
    const isShareable = isAmong(root, profile?.guarded) && tryLstat(root)?.isDirectory() && !list;
    if (isInOtherAgent && (isChosenByAgent || !isConfined || !isShareable)) {
      notes.set(
        root,
        `the plugins in ${path} stay outside: that is another agent's folder; copy them elsewhere`,
      );
    } else if (isInOtherAgent) {
      view.grant(parts, "read");
      view.place({ kind: "read", path: root, argument: root }, "read"); // A grant above it is not enough.
      shown.push(root);
      shared.push(root);
    } else if (isChosenByAgent || !isConfined) {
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
  return { shown, shared, notes: [...notes.values()] };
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
