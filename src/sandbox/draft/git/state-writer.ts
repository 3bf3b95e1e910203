// Moves refs and HEADs in the scratch copy of the user's repository, and turns the result into file writes. Git's
// state then shares the journal and the undo of all other files.
import { tryLstat } from "../../../base/paths.js";
import { type EntryChange, readSnapshotEntry, type SnapshotEntry } from "../../snapshot/entries.js";
import { fromRaw, type RawPath, rawToBytes, toRaw } from "../../workspace/raw-paths.js";
import { childPath, walk } from "../../workspace/walk.js";
import { storeFile } from "../changes.js";
import type { Checkout, Draft } from "../draft.js";
import { lastIdOf, newLogLines, type RefTargets } from "./refs.js";
import type { DraftRepository } from "./repository.js";
import { Trees } from "./trees.js";
import type { Head } from "./version.js";

export class StateWriter {
  readonly #message: string;

  constructor(
    private readonly draft: Draft,
    private readonly repository: DraftRepository,
  ) {
    this.#message = `lorica apply: draft ${draft.name}`;
  }

  /** A ref that is already at its target only gets the agent's log entries. */
  write(targets: RefTargets, heads: ReadonlyMap<Checkout, Head>): EntryChange[] {
    const { work, ours } = this.repository;
    const oldHeads = new Map(Array.from(heads.keys(), (checkout) => [checkout, ours.head(checkout)]));
    this.#moveRefs([...targets].filter(([ref, to]) => ours.refs.get(ref) !== to));
    for (const [ref, to] of targets) if (to) this.#writeLog(`logs/${ref}`, ours.refs.get(ref), to);
    for (const [checkout, { branch, id }] of heads) {
      const { prefix } = checkout;
      if (branch) work.run(["symbolic-ref", "HEAD", branch], { prefix });
      else if (id) work.run(["update-ref", "-m", this.#message, "--no-deref", "HEAD", id], { prefix });
      this.#writeLog(`${prefix}logs/HEAD`, oldHeads.get(checkout)?.id, id);
    }
    return [...this.#listNewObjects(), ...this.#listChangedState()];
  }

  /** Deletions are a transaction of their own, so that `a/b` can make way for `a`. */
  #moveRefs(moves: readonly [ref: string, to: string | undefined][]): void {
    const { work } = this.repository;
    const deletions = moves.flatMap(([ref, to]) => (to ? [] : `delete ${ref}\n`));
    const updates = moves.flatMap(([ref, to]) =>
      to && !to.startsWith("ref: ") ? `update ${ref} ${to}\n` : [],
    );
    for (const input of [deletions.join(""), updates.join("")].filter(Boolean))
      work.run(["update-ref", "-m", this.#message, "--no-deref", "--stdin"], { input });
    for (const [ref, to] of moves)
      if (to?.startsWith("ref: ")) work.run(["symbolic-ref", ref, to.slice("ref: ".length)]);
  }

  /** Appends the agent's entries to the user's log, and one more if the ref ends up elsewhere than they say. */
  #writeLog(name: RawPath, from: string | undefined, to: string | undefined): void {
    const { repository } = this;
    const { ours, work } = repository;
    if (work.format.hasReftable) return; // Git has written the log itself.
    const added = repository.changes.length > 0 ? newLogLines(repository.base, repository.theirs, name) : [];
    // `git rebase` drops the commits that a remote branch's log says were once upstream.
    const isBelieved = (line: string): boolean =>
      !name.startsWith("logs/refs/remotes/") ||
      !to ||
      to.startsWith("ref: ") ||
      work.isAncestor(lastIdOf([line]) ?? "", to);
    const lines = [...ours.log(name), ...added.filter(isBelieved)];
    const last = lastIdOf(lines) ?? from;
    const isLogged = lines.length > 0 || name.startsWith("logs/refs/heads/");
    if (to && !to.startsWith("ref: ") && isLogged && last !== to)
      lines.push(`${last ?? work.zeroId} ${to} ${new Trees(work).signature}\t${this.#message}`);
    if (lines.length > 0) work.write(name, rawToBytes(`${lines.join("\n")}\n`));
  }

  #listChangedState(): EntryChange[] {
    const { work, ours, gitFolder } = this.repository;
    const written = this.repository.readStateFiles(toRaw(work.folder));
    return [...new Set([...ours.files.keys(), ...written.keys()])].flatMap((name) => {
      const [before, after] = [ours.files.get(name), written.get(name)];
      if ((before?.kind === after?.kind && before?.hash === after?.hash) || before?.kind === "link")
        return [];
      return { path: `${gitFolder}/${name}`, before, after: after && withUsualMode(after, before) };
    });
  }

  #listNewObjects(): EntryChange[] {
    const { work, gitFolder } = this.repository;
    const top = work.pathOf("objects");
    const added: EntryChange[] = [];
    return walk(
      { roots: [fromRaw(top)], excluded: [fromRaw(`${top}/info`)] },
      (folder) => {
        for (const source of folder.entries.map(({ name }) => childPath(folder.path, name))) {
          const path = `${gitFolder}/objects${source.slice(top.length)}`;
          if (tryLstat(rawToBytes(path))) continue;
          const after = storeFile(source, readSnapshotEntry(source), this.draft.snapshots.objects);
          if (after) added.push({ path, after: withUsualMode(after, undefined) });
        }
      },
      () => added,
    );
  }
}

/** Scratch files are private. In the project a file keeps its mode, and a new one gets what git would give it. */
function withUsualMode(entry: SnapshotEntry, before: SnapshotEntry | undefined): SnapshotEntry {
  const usual = entry.kind === "folder" ? 0o777 : entry.mode & 0o200 ? 0o666 : 0o444;
  return { ...entry, mode: before?.kind === entry.kind ? before.mode : usual & ~process.umask() };
}
