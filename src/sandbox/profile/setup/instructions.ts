// Shows the instruction files that a host would read outside the sandbox: those in the folders above the
// workspace, and those that the user's own files import. Each is shown alone and read-only.
//
// No text that an agent or a project's author could have written makes another file visible. Only the user's
// own files are followed, and only to prose that holds no secret and is not denied.
import { dirname, join } from "node:path";
import { printableShellWord } from "../../../base/display.js";
import { readRealFile } from "../../../base/files.js";
import { ancestors, entriesIn, isWithin, type Trace, tryLstat } from "../../../base/paths.js";
import { traceUnlessLoop } from "../../boundary/glob-search.js";
import type { RunSpec } from "../../boundary/model.js";
import { type Exposure, leadsThroughExposed } from "../../boundary/trusted-programs.js";
import type { FileView } from "../../boundary/view.js";
import { findImports } from "./imports.js";
import { findSecretsInProse, isDenied, isMarkdown, isPrivate, isProse } from "./limits.js";
import type { UserSetup } from "./model.js";

/** No host follows imports further than this. */
const DEPTH_MAX = 5;
/** Each file needs a mount. */
const FILES_MAX = 500;
const NOTES_MAX = 10;

interface InstructionParts {
  readonly view: FileView;
  readonly spec: RunSpec;
  readonly exposure: Exposure;
  /** The top of the project. What is in it is never carried, because the policy already decides on that. */
  readonly project: string;
  readonly secrets: readonly string[];
}

/** A file that the host will try to read. */
interface Wanted {
  readonly path: string;
  /** The file that imports or names it, if any. */
  readonly by?: string;
  /** It may be carried only from within this folder. Undefined if nothing that asks for it is trusted. */
  readonly scope: string | undefined;
  readonly depth: number;
}

/** Call it after hiding. Returns one note for each file that stays outside. */
export function carryInstructions(
  instructions: UserSetup["instructions"],
  parts: InstructionParts,
): string[] {
  const { view, exposure, project } = parts;
  const queue = listStartingFiles(instructions, parts);
  const notes = new Map<string, string>();
  const followed = new Set<string>();
  const visible = new Set<string>();
  for (const wanted of queue) {
    const trace = traceUnlessLoop(wanted.path);
    if (!trace || !tryLstat(trace.real)?.isFile()) continue;
    const { real } = trace;
    if (visible.size === FILES_MAX) {
      notes.set(
        "",
        `only your first ${FILES_MAX} instruction files are shown; add --allow-read for the others`,
      );
      break;
    }
    if (view.shows(real)) for (const link of trace.links) view.link(link.path, link.target);
    else if (view.hasOwnVersionOf(real)) continue;
    else {
      const obstacle = findObstacle(wanted, trace, parts);
      if (obstacle) {
        const origin = wanted.by ? `, which ${wanted.by} refers to,` : "";
        if (!notes.has(real)) notes.set(real, `${wanted.path}${origin} stays outside: ${obstacle}`);
        continue;
      }
      // This grant comes after hiding, so `findObstacle` has applied every rule that hides a path.
      view.grant([wanted.path], "read");
    }
    notes.delete(real);
    visible.add(real);

    const isUsers = !isWithin(real, project) && !leadsThroughExposed(wanted.path, exposure);
    const scope = isUsers ? wanted.scope : undefined;
    const key = `${scope} ${wanted.path}`;
    if (!instructions.hasImports || wanted.depth === DEPTH_MAX || followed.has(key)) continue;
    followed.add(key);
    // Hosts differ on whether a linked file's imports are relative to the link or to its target.
    for (const folder of new Set([dirname(wanted.path), dirname(real)]))
      for (const path of findImports(readText(real) ?? "", folder).slice(0, FILES_MAX))
        queue.push({ path, by: wanted.path, scope, depth: wanted.depth + 1 });
  }
  const all = [...notes.values()];
  const rest = all.length - NOTES_MAX;
  return rest > 1 ? [...all.slice(0, NOTES_MAX), `${rest} more instruction files stay outside`] : all;
}

function listStartingFiles(
  { user, named, project: names, inParents }: UserSetup["instructions"],
  { spec: { workspace }, exposure, project }: InstructionParts,
): Wanted[] {
  const filesAt = (path: string, scope: string | undefined, by?: string): Wanted[] =>
    listMarkdown(path).map((file) => ({ path: file, by, scope, depth: 0 }));
  const folders = [workspace, ...ancestors(workspace).filter((each) => inParents || isWithin(each, project))];
  return [
    ...user.flatMap((path) => filesAt(path, "/")),
    ...named.flatMap(({ path, namedIn }) =>
      filesAt(path, leadsThroughExposed(namedIn, exposure) ? undefined : "/", namedIn),
    ),
    // A folder above the workspace may have come from someone else, so it can bring in only its own files.
    ...folders.flatMap((folder) =>
      names.flatMap((name) => filesAt(join(folder, name), isWithin(folder, project) ? undefined : folder)),
    ),
  ];
}

/** Returns the path itself, or for a folder the Markdown files in it. Links to other folders are not entered. */
function listMarkdown(path: string): string[] {
  const real = traceUnlessLoop(path)?.real;
  if (!real || !tryLstat(real)?.isDirectory()) return [path];
  return entriesIn(real).flatMap((entry) => {
    const child = join(path, entry.name);
    return entry.isDirectory() ? listMarkdown(child) : isMarkdown(child) ? child : [];
  });
}

/** Says why a file cannot be carried in and what the user can do, or returns undefined if it can. */
function findObstacle(
  { scope, by }: Wanted,
  { real, links }: Trace,
  { view, spec, exposure, project, secrets }: InstructionParts,
): string | undefined {
  if (isDenied(real, spec)) return "it is denied, by `files.deny` or --deny-path";
  const isInAgentFolder = spec.profile?.hidden.some((path) =>
    isWithin(real, traceUnlessLoop(path)?.real ?? path),
  );
  if (isPrivate(real, spec) || (view.isHiddenByRule(real) && !isInAgentFolder))
    return "keys and logins are kept there; move the text to a file of its own";

  // No flag can show a file in another agent's folder.
  const remedy = view.isHiddenByRule(real)
    ? "move it out of that agent's folder"
    : `to show it, add --allow-read ${printableShellWord(real)}`;
  // A link to a file beside it, as from CLAUDE.md to AGENTS.md, leads to nothing that its maker could not read.
  const isRedirected = links.some(
    ({ path }) => dirname(path) !== dirname(real) && (exposure.isExposed(path) || !isOwnedByUser(path)),
  );
  if (isRedirected || scope === undefined || !isWithin(real, scope)) {
    const doubt =
      by || links.length > 0
        ? `an agent or someone else could have written that ${isRedirected || !by ? "link" : "reference"}`
        : "the rest of the repository is hidden";
    // The user is not prompted to reveal whatever file an agent names.
    return isProse(real) ? `${doubt}; ${remedy}` : `${doubt}, and it is not an instruction file`;
  }
  if (isWithin(real, project)) return `the rest of the repository is hidden; ${remedy}`;
  if (!isOwnedByUser(real)) return `it belongs to another user; ${remedy}`;
  if (!isProse(real)) return `only Markdown and text files are carried in; ${remedy}`;
  const text = readText(real);
  if (text === undefined) return `it is too large to check for secrets, or cannot be read; ${remedy}`;
  return findSecretsInProse(text, secrets).length > 0 ? `it seems to hold a secret; ${remedy}` : undefined;
}

function isOwnedByUser(path: string): boolean {
  return [0, process.getuid?.()].includes(tryLstat(path)?.uid);
}

function readText(real: string): string | undefined {
  try {
    return readRealFile(real).toString();
  } catch {
    return undefined;
  }
}
