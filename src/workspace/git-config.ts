// Decides which lines of a git config are harmless. It is not a parser of all that git accepts:
// whatever is not spelt in the plain way that git itself writes counts as harmful.

const LINE_CHARACTERS_MAX = 4096;
const HEADER = /^[ \t]*\[([a-z]+)(?: "([^"\\\0]*)")?\][ \t]*\r?$/i;
const SETTING = /^[ \t]*([a-z][a-z0-9]*)[ \t]*=(?:([^"\\#;\0\r\n]*)| "([^"\\\0\r\n]*)")\r?$/i;
const BLANK = /^[ \t]*(?:[#;][^\\\0\n]*)?\r?$/;

// Settings that name no program, file or other config, and make git fetch nothing unasked.
// `*` stands for a remote, branch, submodule or URL.
const HARMLESS = new Set(
  Object.entries({
    core: "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol safecrlf quotepath sparsecheckout sparsecheckoutcone",
    extensions: "objectformat refstorage worktreeconfig relativeworktrees",
    user: "name email",
    init: "defaultbranch",
    index: "sparse",
    pull: "rebase ff",
    push: "default autosetupremote",
    merge: "conflictstyle ff",
    commit: "gpgsign",
    tag: "gpgsign",
    gc: "auto",
    http: "receivepack",
    receive: "denycurrentbranch denynonfastforwards",
    lfs: "repositoryformatversion",
    "lfs.*": "access locksverify",
    submodule: "active",
    "submodule.*": "active",
    "remote.*": "fetch push mirror tagopt prune",
    "branch.*": "merge rebase",
  }).flatMap(([section, keys]) => keys.split(" ").map((key) => `${section}.${key}`)),
);
const LOCATIONS = [
  "remote.*.url",
  "remote.*.pushurl",
  "submodule.*.url",
  "branch.*.remote",
  "branch.*.pushremote",
];
const LOCAL_PATH = /^(?:file:\/\/)?[\w./][^:]*$/;
const NETWORK_URL =
  /^(?:(?:https?|ssh|git):\/\/|(?:[\w.]+@)?\w[\w.-]*:(?![:-]|\/\/))[\w/~[][\w/~[\]:@%+=.-]*$/;

export interface ConfigLine {
  readonly text: string;
  /** The line with its section, for finding it again in a later version of the file. */
  readonly identity: string;
  /** Whether it is a header, a comment or a setting in plain spelling. */
  readonly plain: boolean;
  readonly key?: string;
  readonly value?: string;
}

export function readConfig(config: string): ConfigLine[] {
  let header = "";
  let section: string | undefined;
  // A line that ends in a backslash stays one with the next, so that neither can be kept alone.
  return config.split(/(?<!\\\r?)\n/).map((text) => {
    const read = (pattern: RegExp): (string | undefined)[] =>
      (text.length <= LINE_CHARACTERS_MAX && pattern.exec(text)) || [];
    if (/^[^=#;]*\[/.test(text)) {
      const [, name, subsection] = read(HEADER);
      header = text.slice(0, LINE_CHARACTERS_MAX);
      section = name && name.toLowerCase() + (subsection === undefined ? "" : ".*");
      return { text, identity: text, plain: section !== undefined };
    }
    const identity = `${header}\n${text}`;
    const [, name, bare, quoted] = read(SETTING);
    if (!name) return { text, identity, plain: read(BLANK).length > 0 };
    return {
      text,
      identity,
      plain: true,
      key: `${section}.${name.toLowerCase()}`,
      value: quoted ?? trimBlanks(bare ?? ""),
    };
  });
}

/** `ownsWorkTree` says whether the folder that `core.worktree` names is this repository's. */
export function isHarmlessLine(
  { plain, key, value = "" }: ConfigLine,
  ownsWorkTree: (path: string) => boolean,
): boolean {
  if (key === undefined) return plain;
  if (key === "core.worktree") return ownsWorkTree(value);
  // A repository on this machine is either swept too, or was never the agent's to write.
  return LOCATIONS.includes(key) ? LOCAL_PATH.test(value) || NETWORK_URL.test(value) : HARMLESS.has(key);
}

/** Only what git trims: `trim` would also take a byte that git keeps as part of a path. */
function trimBlanks(text: string): string {
  return /[^ \t](?:.*[^ \t])?/.exec(text)?.[0] ?? "";
}
