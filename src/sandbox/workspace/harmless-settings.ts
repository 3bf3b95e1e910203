// Which git settings an agent may leave in a repository. A harmless setting names no program, no other
// config and no file to write, and makes git contact no new host unasked. Whatever is not listed here is unsafe.
import { type ConfigLine, type ConfigSetting, digest, lineDigests } from "./git-config.js";

/** Every key of these sections is harmless. */
const SECTIONS =
  /^(?:advice|color|column|feature|grep|i18n|index|pack|pretty|rerere|stash|status|versionsort)\./;

/** These are harmless with any value. `*` stands for a subsection. */
const KEYS = new Set(
  Object.entries({
    am: "keepcr threeway",
    apply: "whitespace ignorewhitespace",
    author: "name email",
    blame: "coloring date showemail ignorerevsfile markignoredlines markunblamablelines",
    branch: "autosetupmerge autosetuprebase sort",
    "branch.*": "merge rebase description vscode-merge-base gh-merge-base github-pr-owner-number",
    checkout: "defaultremote guess",
    commit: "gpgsign verbose cleanup status",
    committer: "name email",
    core: `repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol
      safecrlf quotepath sparsecheckout sparsecheckoutcone untrackedcache longpaths preloadindex fscache abbrev
      whitespace compression checkstat trustctime splitindex commitgraph multipackindex fsync fsyncmethod
      bigfilethreshold warnambiguousrefs`,
    diff: `algorithm renames renamelimit context interhunkcontext mnemonicprefix noprefix relative colormoved
      colormovedws submodule ignoresubmodules indentheuristic wserrorhighlight`,
    "diff.*": "xfuncname wordregex binary",
    extensions: "worktreeconfig relativeworktrees",
    fetch:
      "prune prunetags recursesubmodules parallel writecommitgraph fsckobjects showforcedupdates output all",
    format: "pretty signoff subjectprefix numbered",
    gc: "auto autodetach autopacklimit writecommitgraph",
    http: "receivepack uploadpack postbuffer version lowspeedlimit lowspeedtime",
    init: "defaultbranch",
    lfs: "repositoryformatversion locksverify fetchinclude fetchexclude concurrenttransfers",
    "lfs.*": "access locksverify",
    log: "date decorate follow abbrevcommit mailmap showroot showsignature",
    maintenance: "auto strategy",
    merge: "conflictstyle ff log stat renames renamelimit autostash renormalize directoryrenames",
    "merge.*": "name",
    notes: "displayref rewriteref rewritemode",
    protocol: "version",
    pull: "rebase ff autostash",
    push: "default autosetupremote followtags recursesubmodules useforceifincludes",
    rebase:
      "autostash autosquash rebasemerges updaterefs stat abbreviatecommands missingcommitscheck forkpoint backend",
    receive: "denynonfastforwards denydeletes denydeletecurrent advertisepushoptions fsckobjects",
    "remote.*":
      "fetch push mirror tagopt prune prunetags skipdefaultupdate skipfetchall followremotehead gh-resolved",
    sparse: "expectfilesoutsideofpatterns",
    submodule: "active recurse fetchjobs",
    "submodule.*": "active branch ignore shallow fetchrecursesubmodules",
    tag: "gpgsign sort forcesignannotated",
    transfer: "fsckobjects",
    uploadpack: "allowfilter allowanysha1inwant allowreachablesha1inwant allowtipsha1inwant",
    user: "name email useconfigonly",
    worktree: "guessremote userelativepaths",
  }).flatMap(([section, keys]) => keys.split(/\s+/).map((key) => `${section}.${key}`)),
);

// A repository on this machine is either checked too, or was never the agent's to write.
const LOCAL_PATH = /(?:file:\/\/)?[\w./][^:\n]*/;
const NETWORK_URL = /(?:(?:https?|ssh|git):\/\/|(?:[\w.]+@)?\w[\w.-]*:(?![:-]|\/\/))[\w/~[][\w/~[\]:@%+=.-]*/;
const LOCATION = new RegExp(`^(?:${LOCAL_PATH.source}|${NETWORK_URL.source})$`);
const PARTIAL_CLONE = /^remote\.\*\.(?:promisor|partialclonefilter)$/;
const WORD = /^(?:\w[\w.@+-]*\/?)?$/;
/** As a switch or as a program, these do nothing. */
const NOTHING = /^(?:true|false|)$/;
const PLAIN_ALIAS = /^(?:add|branch|checkout|commit|diff|log|show|status|switch)(?: -{1,2}[a-z0-9][a-z-]*)*$/;

/** These are harmless only with such a value. The first pattern is matched against the setting's name. */
const VALUES: readonly (readonly [name: RegExp, value: RegExp])[] = [
  [/^(?:remote\..*\.(?:url|pushurl)|submodule\..*\.url)$/, LOCATION],
  [/^(?:branch\..*\.(?:remote|pushremote)|remote\.pushdefault)$/, LOCATION],
  [/^(?:core\.(?:fsmonitor|editor)|credential\.helper|merge\..*\.driver)$/, NOTHING],
  [/^(?:core\.pager|pager\.[a-z-]+)$/, /^(?:true|false|cat|)$/],
  [/^extensions\.(?:objectformat|refstorage)$/, /^(?:sha1|sha256|files|reftable)$/],
  // With `updateInstead`, a push checks files out, which can be the repository's own hooks.
  [/^receive\.denycurrentbranch$/, /^(?:refuse|warn|ignore|true|false)$/],
  [/^core\.hookspath$/, /^\/dev\/null$/],
  [/^submodule\..*\.update$/, /^(?:checkout|rebase|merge|none)$/],
  [/^(?:protocol\.file\.allow|user\.signingkey)$/, WORD],
  [/^alias\.[a-z0-9-]+$/, PLAIN_ALIAS],
];

/** The sections that git and Git LFS read. Other programs keep their settings in other sections. */
const GIT_SECTIONS = new Set(
  `add alias attr bisect bitmappseudomerge browser bundle clean clone commitgraph completion credential
  credentialcache credentialstore difftool fastimport filter fsck fsmonitor gitcvs gitweb gpg gui guitool help hook
  hooks imap include includeif instaweb interactive lsrefs mailinfo mailmap man mergetool pager promisor reftable
  remotes repack revert safe sendemail sequence showbranch splitindex ssh survey svn svn-remote tar trace2 trailer
  uploadarchive url web`
    .split(/\s+/)
    .concat([...KEYS].map((key) => key.replace(/\..*/, ""))),
);
const NAMES_A_PROGRAM =
  /bin|browser|cmd|command|diff|dir|driver|editor|exe|file|filter|helper|hook|pager|path|plugin|pre|post|prog|provider|run|script|shell|tool|viewer/;

export interface ConfigRules {
  /** The digests of the lines that are the user's own. */
  readonly known: ReadonlySet<string>;
  /** Whether the folder that `core.worktree` names is this repository's. */
  ownsWorkTree(path: string): boolean;
  /** Whether the agent could have sent data to this remote itself. */
  isReachable(url: string): boolean;
}

/** The lines of one config that are neither the user's own nor harmless. */
export function unsafeLines(lines: readonly ConfigLine[], rules: ConfigRules): ConfigLine[] {
  const isKnown = (line: ConfigLine): boolean => lineDigests(line).some((each) => rules.known.has(each));
  const remoteOf = ({ name }: ConfigSetting): string => name.slice(0, name.lastIndexOf("."));
  /** By remote: whether all its URLs lead to where git may fetch from unasked. */
  const mayFetchFrom = new Map<string, boolean>();
  for (const line of lines) {
    if (line.setting?.key !== "remote.*.url") continue;
    const isAllowed = isKnown(line) || rules.isReachable(line.setting.value);
    mayFetchFrom.set(remoteOf(line.setting), isAllowed && (mayFetchFrom.get(remoteOf(line.setting)) ?? true));
  }

  return lines.filter((line) => {
    const { setting } = line;
    if (setting && isAmbiguousName(setting) && !rules.known.has(digest(line.identity))) return true;
    // In a partial clone, even `git status` can fetch, and a URL can carry whatever the agent has read.
    if (setting && PARTIAL_CLONE.test(setting.key))
      return !(mayFetchFrom.get(remoteOf(setting)) ?? rules.known.has(digest(line.identity)));
    if (isKnown(line)) return false;
    if (!setting) return !line.plain;
    if (isAmbiguousValue(setting)) return true;
    return !(setting.key === "core.worktree" ? rules.ownsWorkTree(setting.value) : isHarmless(setting));
  });
}

// Git LFS reads git's listing of the config, splits it at line breaks and at the first `=`, and finds some of its
// keys anywhere in a name. So a harmless setting must not read as another there. Some versions of git also turn
// a tab in a value into a space.
function isAmbiguousName({ key, name }: ConfigSetting): boolean {
  return (
    /customtransfer|standalonetransfer/i.test(name) || (name.includes("=") && !key.startsWith("branch."))
  );
}

function isAmbiguousValue({ key, value }: ConfigSetting): boolean {
  const isProse = key === "branch.*.description" && !value.includes("=");
  return !isProse && Array.from(value).some((character) => character < " ");
}

function isHarmless({ key, name, value }: ConfigSetting): boolean {
  if (SECTIONS.test(key) || KEYS.has(key)) return true;
  if (VALUES.some(([names, values]) => names.test(name) && values.test(value))) return true;
  // Git ignores such a setting. Its owner is unknown, so it must look like neither a command nor a path.
  const variable = key.replace(/.*\./, "");
  return !GIT_SECTIONS.has(key.replace(/\..*/, "")) && WORD.test(value) && !NAMES_A_PROGRAM.test(variable);
}
