// The allow-list of git settings that an agent may leave in a repository. A harmless setting names no
// program, no other config file and no file to write, and does not make git contact a new host on its own.
// Every git setting that is not listed here counts as unsafe.
import { type ConfigLine, type ConfigSetting, digestRawText, lineDigests } from "./parse.js";

/** Every key of these sections is harmless. */
const HARMLESS_SECTIONS =
  /^(?:advice|color|column|feature|grep|i18n|index|pack|pretty|rerere|stash|status|versionsort)\./;

/** These keys are harmless with any value. `*` stands for a subsection. */
const HARMLESS_KEYS = new Set(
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

// A local repository is safe as a remote: either the sweep checks it too, or the agent could never write it.
const LOCAL_PATH = /(?:file:\/\/)?[\w./][^:\n]*/;
const NETWORK_URL = /(?:(?:https?|ssh|git):\/\/|(?:[\w.]+@)?\w[\w.-]*:(?![:-]|\/\/))[\w/~[][\w/~[\]:@%+=.-]*/;
const LOCATION = new RegExp(`^(?:${LOCAL_PATH.source}|${NETWORK_URL.source})$`);
const PARTIAL_CLONE = /^remote\.\*\.(?:promisor|partialclonefilter)$/;
const WORD = /^(?:\w[\w.@+-]*\/?)?$/;
/** Values that run nothing harmful, whether git reads them as a boolean or as a command. */
const NO_OP = /^(?:true|false|)$/;
const PLAIN_ALIAS = /^(?:add|branch|checkout|commit|diff|log|show|status|switch)(?: -{1,2}[a-z0-9][a-z-]*)*$/;

/** Settings that are harmless only with certain values, as pairs of patterns for the name and the value. */
const HARMLESS_VALUES: readonly (readonly [name: RegExp, value: RegExp])[] = [
  [/^(?:remote\..*\.(?:url|pushurl)|submodule\..*\.url)$/, LOCATION],
  [/^(?:branch\..*\.(?:remote|pushremote)|remote\.pushdefault)$/, LOCATION],
  [/^(?:core\.(?:fsmonitor|editor)|credential\.helper|merge\..*\.driver)$/, NO_OP],
  [/^(?:core\.pager|pager\.[a-z-]+)$/, /^(?:true|false|cat|)$/],
  [/^extensions\.(?:objectformat|refstorage)$/, /^(?:sha1|sha256|files|reftable)$/],
  // `updateInstead` is excluded: with it a push checks files out, which could overwrite the repository's
  // hooks.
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
    .concat([...HARMLESS_KEYS].map((key) => key.replace(/\..*/, ""))),
);
const NAMES_A_PROGRAM =
  /bin|browser|cmd|command|diff|dir|driver|editor|exe|file|filter|helper|hook|pager|path|plugin|pre|post|prog|provider|run|script|shell|tool|viewer/;

export interface ConfigRules {
  /** The digests of the lines that are the user's own. */
  readonly known: ReadonlySet<string>;
  /** True if the folder that `core.worktree` names belongs to this repository. */
  ownsWorkTree(path: string): boolean;
  /** True if the agent could have sent data to this remote directly. */
  isReachable(url: string): boolean;
}

/** Returns the lines of one config that are neither the user's own nor harmless. */
export function findUnsafeLines(lines: readonly ConfigLine[], rules: ConfigRules): ConfigLine[] {
  const isKnown = (line: ConfigLine): boolean => lineDigests(line).some((each) => rules.known.has(each));
  const remoteOf = ({ name }: ConfigSetting): string => name.slice(0, name.lastIndexOf("."));
  /** For each remote, whether all of its URLs are places that git may fetch from without being asked. */
  const mayFetchFrom = new Map<string, boolean>();
  for (const line of lines) {
    if (line.setting?.key !== "remote.*.url") continue;
    const isAllowed = isKnown(line) || rules.isReachable(line.setting.value);
    mayFetchFrom.set(remoteOf(line.setting), isAllowed && (mayFetchFrom.get(remoteOf(line.setting)) ?? true));
  }

  return lines.filter((line) => {
    const { setting } = line;
    if (setting && isAmbiguousName(setting) && !rules.known.has(digestRawText(line.identity))) return true;
    // In a partial clone even `git status` can fetch, and the URL could leak anything that the agent has
    // read.
    if (setting && PARTIAL_CLONE.test(setting.key))
      return !(mayFetchFrom.get(remoteOf(setting)) ?? rules.known.has(digestRawText(line.identity)));
    if (isKnown(line)) return false;
    if (!setting) return !line.plain;
    if (isAmbiguousValue(setting)) return true;
    return !(setting.key === "core.worktree" ? rules.ownsWorkTree(setting.value) : isHarmless(setting));
  });
}

// Git LFS parses git's listing of the config: it splits it at line breaks and at the first `=`, and matches
// some of its keys anywhere in a name. The next two functions reject a harmless setting that LFS could
// misread as a different one. Tabs are rejected too, because some versions of git turn them into spaces.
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
  if (HARMLESS_SECTIONS.test(key) || HARMLESS_KEYS.has(key)) return true;
  if (HARMLESS_VALUES.some(([names, values]) => names.test(name) && values.test(value))) return true;
  // Git ignores a setting outside its own sections, but an unknown program may read it. So it is accepted
  // only if it looks like neither a command nor a path.
  const variable = key.replace(/.*\./, "");
  return !GIT_SECTIONS.has(key.replace(/\..*/, "")) && WORD.test(value) && !NAMES_A_PROGRAM.test(variable);
}
