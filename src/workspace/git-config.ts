// Decides which lines of a git config are harmless. It is not a parser of all that git accepts:
// whatever is not spelt in the plain way that git itself writes counts as harmful.

const HEADER = /^[ \t]*\[([a-z]+)(?: "([^"\\\0]*)")?\][ \t]*\r?$/i;
const SETTING = /^[ \t]*([a-z][a-z0-9]*)[ \t]*=[ \t]*([^"\\#;\0\r\n]*)\r?$/i;
const BLANK = /^[ \t]*(?:[#;][^\\\0\n]*)?\r?$/;

// Settings that name no program, file or other config. `*` stands for a remote, branch or submodule.
const HARMLESS = new Set(
  Object.entries({
    core: "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol safecrlf quotepath sparsecheckout sparsecheckoutcone",
    extensions: "objectformat refstorage worktreeconfig relativeworktrees",
    user: "name email",
    init: "defaultbranch",
    index: "sparse",
    pull: "rebase ff",
    push: "default autosetupremote",
    commit: "gpgsign",
    tag: "gpgsign",
    gc: "auto",
    http: "receivepack",
    receive: "denycurrentbranch denynonfastforwards",
    lfs: "repositoryformatversion",
    submodule: "active",
    "submodule.*": "active",
    "remote.*": "fetch push mirror tagopt prune promisor partialclonefilter",
    "branch.*": "merge rebase",
  }).flatMap(([section, keys]) => keys.split(" ").map((key) => `${section}.${key}`)),
);
const LOCATIONS = new Set([
  "remote.*.url",
  "remote.*.pushurl",
  "submodule.*.url",
  "branch.*.remote",
  "branch.*.pushremote",
]);
const REMOTE_NAME = /^(?:\.|\w[\w.-]*)$/;
const NETWORK_URL =
  /^(?:(?:https?|ssh|git):\/\/|(?:[\w.]+@)?\w[\w.-]*:(?![:-]|\/\/))[\w/~[][\w/~[\]:@%+=.-]*$/;

export interface ConfigLine {
  readonly text: string;
  /** The line with its section, for finding it again in a later version of the file. */
  readonly identity: string;
  readonly harmless: boolean;
}

export interface Surroundings {
  /** Whether a work tree there stays inside what the agent could write anyway. */
  isOwnFolder(path: string): boolean;
  /** Whether a repository there is one whose hooks the agent cannot have chosen. */
  isSafeRemote(path: string): boolean;
}

export function judgeConfig(config: string, surroundings: Surroundings): ConfigLine[] {
  let header = "";
  let section: string | undefined;
  // A line that ends in a backslash stays one with the next, so that neither can be kept alone.
  return config.split(/(?<!\\\r?)\n/).map((text) => {
    if (/^[^=#;]*\[/.test(text)) {
      const [, name, subsection] = HEADER.exec(text) ?? [];
      header = text;
      section = name && name.toLowerCase() + (subsection === undefined ? "" : ".*");
      return { text, identity: text, harmless: section !== undefined };
    }
    const [, key, value = ""] = SETTING.exec(text) ?? [];
    const harmless = key
      ? isHarmless(`${section}.${key.toLowerCase()}`, value.trim(), surroundings)
      : BLANK.test(text);
    return { text, identity: `${header}\n${text}`, harmless };
  });
}

function isHarmless(key: string, value: string, surroundings: Surroundings): boolean {
  if (key === "core.worktree") return surroundings.isOwnFolder(value);
  if (!LOCATIONS.has(key)) return HARMLESS.has(key);
  if (key.startsWith("branch.")) return REMOTE_NAME.test(value);
  const path = value.replace(/^file:\/\//, "");
  return path.startsWith("/")
    ? !path.includes("%") && surroundings.isSafeRemote(path)
    : NETWORK_URL.test(value);
}
