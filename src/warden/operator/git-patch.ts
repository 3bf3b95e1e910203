// Formats changes as a patch that `git apply` accepts in both directions.
//
// The patch is safe to show on a terminal, because it may reach one through a pager. A file whose lines contain
// control characters or invisible marks is therefore encoded as git encodes binary files, with a readable form
// above it. Git skips such indented lines.
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { printable } from "../../base/display.js";
import { gitFolderOfWorkTree } from "../../sandbox/git/repository/layout.js";
import { findWorkTree } from "../../sandbox/git/repository/tracked.js";
import { computeObjectId } from "../../sandbox/git/repository/verified-history.js";
import type { EntryChange, SnapshotEntry } from "../../sandbox/snapshot/entries.js";
import type { SnapshotObjects } from "../../sandbox/snapshot/objects.js";
import { type RawPath, rawToBytes, readSmallFile, toRaw } from "../../sandbox/workspace/raw-paths.js";
import { diffTexts, escapeControls, formatPatch, readContent } from "./patch.js";

const CONTENT_BYTES_MAX = 16 << 20;
const BASE_85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BYTES_PER_LINE = 52;
/** A form feed, and a byte-order mark at the start of a line, can neither hide text nor control a terminal. */
const HARMLESS = /\f|(?<=^.)\ufeff/g;

/** One side of a change, as git sees it. */
interface Blob {
  readonly mode: string;
  readonly content: Buffer;
}

export class GitPatch {
  /** The names of the changed files that the patch cannot apply. */
  readonly omitted: string[] = [];
  /** Git reads the names in a patch from the top of the work tree, even in a subfolder. */
  readonly #top: RawPath;
  readonly #algorithm: "sha1" | "sha256";

  constructor(
    workspace: string,
    private readonly objects: SnapshotObjects,
  ) {
    const top = findWorkTree(join(workspace, ".git")) ?? workspace;
    const gitFolder = gitFolderOfWorkTree(top);
    const config = gitFolder && readSmallFile(toRaw(join(gitFolder, "config")));
    this.#top = toRaw(top);
    this.#algorithm = /^\s*objectformat\s*=\s*sha256/im.test(config ?? "") ? "sha256" : "sha1";
  }

  /** Returns a line that says what changed at `name`, followed by the patch for it. */
  format(change: EntryChange, name: string): string[] {
    const [header = "", ...readable] = formatPatch(change, printable(name), { objects: this.objects });
    const asComment = [header, ...readable.map((line) => `  ${escapeControls(line)}`)].map(escapeControls);
    const [old, now] = [change.before, change.after].map((entry) => this.#readBlob(entry));
    if (!old && !now) return [escapeControls(header)];
    if (old === "unavailable" || now === "unavailable" || !change.path.startsWith(`${this.#top}/`)) {
      this.omitted.push(name);
      return asComment;
    }
    const path = change.path.slice(this.#top.length + 1);
    // Git has no patch from a file to a link or back, so one is removed and the other is added.
    const isReplaced = old && now && change.before?.kind !== change.after?.kind;
    const patch = isReplaced
      ? [...this.#formatBlobs(path, old, undefined), ...this.#formatBlobs(path, undefined, now)]
      : this.#formatBlobs(path, old, now, readable.slice(2));
    return [...(patch.includes("GIT binary patch") ? asComment : [escapeControls(header)]), ...patch];
  }

  #readBlob(entry: SnapshotEntry | undefined): Blob | "unavailable" | undefined {
    if (entry?.kind === "link") return { mode: "120000", content: rawToBytes(entry.target ?? "") };
    if (entry?.kind !== "file") return undefined;
    const content = readContent(entry, this.objects, CONTENT_BYTES_MAX);
    return content ? { mode: entry.mode & 0o100 ? "100755" : "100644", content } : "unavailable";
  }

  /** `fileHunks` are the hunks that are already known, if both sides are files. */
  #formatBlobs(path: RawPath, old: Blob | undefined, now: Blob | undefined, fileHunks?: string[]): string[] {
    const [from, to] = [quoteName(`a/${path}`), quoteName(`b/${path}`)];
    const header = [`diff --git ${from} ${to}`, ...formatModes(old?.mode, now?.mode)];
    const [before, after] = [old?.content ?? Buffer.alloc(0), now?.content ?? Buffer.alloc(0)];
    if (old && now && before.equals(after)) return header.length > 1 ? header : [];
    const ids = [old, now].map((blob) => {
      const id = computeObjectId("blob", blob?.content ?? Buffer.alloc(0), this.#algorithm);
      return blob ? id : "0".repeat(id.length);
    });
    header.push(`index ${ids.join("..")}${old && old.mode === now?.mode ? ` ${old.mode}` : ""}`);
    if (before.equals(after)) return header;

    const isLink = (old ?? now)?.mode === "120000";
    const hunks = fileHunks && !isLink ? fileHunks : diffTexts(before, after);
    if (!hunks?.length || !hunks.every(isSafeLine))
      return [...header, "GIT binary patch", ...formatLiteral(after), ...formatLiteral(before)];
    const end = path.includes(" ") ? "\t" : ""; // The tab tells `patch` where such a name ends.
    return [
      ...header,
      `--- ${old ? from + end : "/dev/null"}`,
      `+++ ${now ? to + end : "/dev/null"}`,
      ...hunks,
    ];
  }
}

function formatModes(old: string | undefined, now: string | undefined): string[] {
  if (!old) return [`new file mode ${now}`];
  if (!now) return [`deleted file mode ${old}`];
  return old === now ? [] : [`old mode ${old}`, `new mode ${now}`];
}

function isSafeLine(line: string): boolean {
  const rest = line.replace(HARMLESS, "");
  return escapeControls(rest) === rest;
}

/** Quotes a name as git does, with an octal escape for each byte that is not plain ASCII. */
function quoteName(name: RawPath): string {
  const escaped = name.replace(/[^ -~]|["\\]/g, (byte) =>
    /["\\]/.test(byte) ? `\\${byte}` : `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  return escaped === name ? name : `"${escaped}"`;
}

/** Encodes a whole file: deflated, in base 85, in lines that each start with a letter for their length. */
function formatLiteral(content: Buffer): string[] {
  const deflated = deflateSync(content);
  const padded = Buffer.concat([deflated, Buffer.alloc(3)]);
  const lines = [`literal ${content.length}`];
  for (let start = 0; start < deflated.length; start += BYTES_PER_LINE) {
    const length = Math.min(BYTES_PER_LINE, deflated.length - start);
    let line = BASE_85.charAt(9 + length); // From A for 1 to z for 52.
    for (let at = start; at < start + length; at += 4) {
      const word = padded.readUInt32BE(at);
      for (let place = 85 ** 4; place >= 1; place /= 85)
        line += BASE_85.charAt(Math.floor(word / place) % 85);
    }
    lines.push(line);
  }
  return [...lines, ""];
}
