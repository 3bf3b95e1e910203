// Decides what may never be carried into a sandbox, whoever asks for it.
import { extname } from "node:path";
import { defaultHome } from "../../../base/home.js";
import { isWithin, tracePath } from "../../../base/paths.js";
import { findKnownSecrets, findSecretsByFormat, type TextSpan } from "../../../base/secrets.js";
import { literalDeniedPaths, parseGlobEntry } from "../../../policy/constitution/denied-paths.js";
import { GlobSearch } from "../../boundary/glob-search.js";
import type { RunSpec } from "../../boundary/model.js";
import { findByName } from "../../masks/secret-spans.js";

const MARKDOWN = [".md", ".markdown", ".mdc", ".mdx"];
const OTHER_PROSE = [".txt", ".rst", ".adoc", ".org"];
/** In prose, what follows `password:` is usually more prose. A real value is one word with a digit in it. */
const REAL_VALUE = /^(?=.*\d)(?=.*[A-Za-z])[^\s<>{}[\]()]{6,}$/;

export function isMarkdown(path: string): boolean {
  return MARKDOWN.includes(extname(path).toLowerCase());
}

export function isProse(path: string): boolean {
  return isMarkdown(path) || OTHER_PROSE.includes(extname(path).toLowerCase());
}

/** True if `files.deny` covers this real path, even though nothing in the sandbox shows it yet. */
export function isDenied(real: string, { constitution: { files } }: RunSpec): boolean {
  const search = new GlobSearch((folder) => isWithin(real, folder));
  const matches = files.deny.flatMap((entry) => {
    const glob = parseGlobEntry(entry);
    return glob ? Array.from(search.matches(glob), (match) => match.real) : [];
  });
  return isWithinAny(real, [...literalDeniedPaths(files.deny), ...matches]);
}

/**
 * True if this real path is among Lorica's state and keys, or an agent's settings and logins. Markdown in an
 * agent's folder does not count, since people share one instruction file between their agents.
 */
export function isPrivate(real: string, { home, keyPaths = [], profile }: RunSpec): boolean {
  const ofAgents = (profile?.hidden ?? []).filter(
    (path) => !isMarkdown(real) || tracePath(path).real === real,
  );
  return isWithinAny(real, [home, defaultHome(), ...keyPaths, ...ofAgents]);
}

/** The secrets in a text that is written for people. `known` lists the values that the run must not see. */
export function findSecretsInProse(text: string, known: readonly string[]): string[] {
  const isUserName = ([start, end]: TextSpan): boolean =>
    text.startsWith("://", start - 3) && /^[a-z_.-]+$/i.test(text.slice(start, end));
  const evident = [
    ...findSecretsByFormat(text).filter((span) => !isUserName(span)),
    ...findKnownSecrets(text, known),
  ];
  const named = findByName(text).map((span) => text.slice(...span).split(/[\s`]/, 1)[0] ?? "");
  const values = [
    ...evident.map((span) => text.slice(...span)),
    ...named.filter((value) => REAL_VALUE.test(value)),
  ];
  return [...new Set(values)];
}

function isWithinAny(real: string, paths: readonly string[]): boolean {
  return paths.some((path) => isWithin(real, tracePath(path).real));
}
