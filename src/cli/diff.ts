import { isUtf8 } from "node:buffer";
import { once } from "node:events";
import type { SnapshotChange } from "../snapshot/index.js";
import { isGitInternal } from "../warden/index.js";
import { toText } from "../workspace/index.js";
import { withAgent } from "./open-agent.js";
import { count, print, printable, printJson, tell } from "./output.js";
import { hunksBetween } from "./patch.js";
import { shortId, shortPath } from "./phrases.js";
import { findSnapshot, type RunSnapshot } from "./snapshot.js";

const TEXT_BYTES_MAX = 2 << 20;

type Entry = SnapshotChange["before"];

export async function diff(flags: {
  agent?: string;
  run?: string;
  stat?: boolean;
  json?: boolean;
}): Promise<void> {
  const snapshot = await withAgent(flags.agent, (agent) => findSnapshot(agent, flags.run));
  const { run, workspace, outcome } = snapshot;
  if (flags.json) {
    const brief = (entry: Entry): object | null =>
      entry ? { kind: entry.kind, mode: octal(entry), size: entry.size, sha256: entry.hash } : null;
    const changes = outcome.changes.map((change) => ({
      path: toText(change.path),
      how: howOf(change),
      before: brief(change.before),
      after: brief(change.after),
    }));
    return printJson({ run, changes });
  }

  const own = outcome.changes.filter(({ path }) => !isGitInternal(`${path}/`));
  for (const change of own) {
    const name = shortPath(toText(change.path), workspace);
    if (flags.stat)
      print(
        `${howOf(change).padEnd(8)} ${name}${(change.after ?? change.before)?.kind === "folder" ? "/" : ""}`,
      );
    else
      process.stdout.write(
        patchOf(change, printable(name), snapshot)
          .map((line) => `${shown(line)}\n`)
          .join(""),
      );
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
  const git = own.length < outcome.changes.length ? ", and git's history, index or branches" : "";
  tell(`Run ${shortId(run)} changed ${count(own.length, "path")}${git}.`);
}

function howOf({ before, after }: SnapshotChange): string {
  return !before ? "added" : !after ? "removed" : "modified";
}

function octal({ mode }: NonNullable<Entry>): string {
  return mode.toString(8).padStart(3, "0");
}

/** Tabs and line ends stay, so that the output is a patch. Whatever else a terminal would act on is escaped. */
function shown(line: string): string {
  const [, text = "", end = ""] = /^(.*?)(\r?)$/s.exec(line) ?? [];
  return text.split("\t").map(printable).join("\t") + end;
}

function patchOf(change: SnapshotChange, name: string, { objects }: RunSnapshot): string[] {
  const { before, after } = change;
  const describe = (entry: Entry): string =>
    entry ? `${entry.kind} ${entry.kind === "link" ? `to ${toText(entry.target ?? "")}` : octal(entry)}` : "";
  const sides = [...new Set([before, after].filter(Boolean).map(describe))];
  const header = `${howOf(change)} ${name} (${sides.join(" → ")})`;
  if (
    ![before, after].some((entry) => entry?.kind === "file") ||
    (before?.hash && before.hash === after?.hash)
  )
    return [header];

  const [old, now] = [before, after].map((entry) => {
    if (entry?.kind !== "file") return "";
    const bytes = entry.hash && entry.size <= TEXT_BYTES_MAX ? objects.read(entry.hash) : undefined;
    return bytes && isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
  });
  const hunks = old === undefined || now === undefined ? undefined : hunksBetween(old, now);
  if (!hunks)
    return [header, `  binary, or too large to show: ${before?.size ?? 0} bytes → ${after?.size ?? 0}`];
  const side = (entry: Entry, prefix: string): string =>
    entry?.kind === "file" ? `${prefix}/${name}` : "/dev/null";
  return hunks.length === 0
    ? [header]
    : [header, `--- ${side(before, "a")}`, `+++ ${side(after, "b")}`, ...hunks];
}
