import { errorMessage, LoricaError } from "../../base/errors.js";
import { agentFolder } from "../../base/home.js";
import { tracePath } from "../../base/paths.js";
import { listFirstFew, shortPath } from "../../record/describe/phrases.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import type { RedactedPaths } from "../../sandbox/snapshot/redacted-paths.js";
import type { Snapshots } from "../../sandbox/snapshot/snapshots.js";
import type { UnchangedFolders } from "../../sandbox/snapshot/unchanged.js";
import { HeldFolders } from "../../sandbox/workspace/moves.js";
import { toText } from "../../sandbox/workspace/raw-paths.js";
import { isRunning } from "../../sandbox/workspace/run-markers.js";
import type { WalkArea, WalkedFolder } from "../../sandbox/workspace/walk.js";

const UNSTORED_MAX = 100_000;

/**
 * The snapshot of one run, for `lorica diff` and `lorica undo`. Once it is taken, its failures never stop the
 * run.
 */
export class SnapshotRecorder {
  readonly #redactedPaths: RedactedPaths;
  /** The changes that could not be stored yet, as on a full disk. */
  readonly #unstored: Parameters<RedactedPaths["add"]>[] = [];

  #unchanged: UnchangedFolders | undefined;

  private constructor(
    private readonly snapshots: Snapshots,
    private readonly run: string,
    private readonly folders: HeldFolders,
    private readonly onNote: (note: string) => void,
  ) {
    this.#redactedPaths = snapshots.redactedPathsOf(run);
  }

  /** Covers what the MCP servers can write too, because they act on the agent's calls. End with `complete`. */
  static async take(
    run: string,
    { home, agent, constitution, keyPaths = [], workspace }: RunSpec,
    { survey, denied, git, view }: Boundary,
    onNote: (note: string) => void,
  ): Promise<SnapshotRecorder | undefined> {
    const { Snapshots } = await import("../../sandbox/snapshot/snapshots.js");
    const snapshots = new Snapshots(agentFolder(home, agent), (each) => isRunning(home, each));
    const { roots, excluded } = survey.sweepPlan.area;
    const real = (paths: readonly string[]): string[] => paths.map((path) => tracePath(path).real);
    const serverRoots = real(Object.values(constitution.servers).flatMap(({ write }) => write));
    const area: WalkArea = {
      recall: (folder, status) => survey.before.recall(folder, status),
      roots: [...new Set([...roots, ...serverRoots])].filter((root) => !view.isDrafted(root)),
      excluded: [...excluded, ...real([home, ...denied, ...keyPaths])],
    };
    if (area.roots.length === 0) return undefined; // A draft stands in for all that the run can write.
    const folders = new HeldFolders(area.roots);
    try {
      const uncovered = snapshots
        .take(run, area, onNote, git)
        .map((path) => shortPath(toText(path), workspace));
      const loss = folders.describeLoss();
      if (loss)
        throw new LoricaError("WORKSPACE_REFUSED", `${loss} during the snapshot`, "start the run again");
      if (uncovered.length > 0)
        onNote(
          `undo will not cover ${listFirstFew(uncovered)}: ignored by git, and too large for the snapshot`,
        );
      return new SnapshotRecorder(snapshots, run, folders, onNote);
    } catch (error) {
      folders.release();
      throw error;
    }
  }

  /** Stores the name of a changed path that the ledger lacks, or has only in redacted form, for `undo` to find. */
  noteRedactedChange(how: "changed" | "moved", path: string): void {
    try {
      this.#redactedPaths.add(how, path);
    } catch {
      if (this.#unstored.length < UNSTORED_MAX) this.#unstored.push([how, path]);
    }
  }

  /** Call it once the command has ended. If that filled the disk, it makes room for the run's last records. */
  noteEnd(): void {
    this.snapshots.store.reserve.drawIfFull();
    try {
      this.#unchanged = this.snapshots.findUnchanged(this.run);
    } catch {
      // Nothing may stop the sweep. `complete` meets the same damage, and reports it.
    }
  }

  /** For the sweep: true if everything in the folder is as the snapshot has it. */
  isUnchanged(folder: WalkedFolder): boolean {
    return this.#unchanged?.check(folder) ?? false;
  }

  /** Stores the state of the files at the end of the run. */
  complete(): void {
    try {
      this.snapshots.complete(this.run, this.folders.moves(), this.#unchanged);
    } catch (error) {
      this.onNote(`the run's changes could not be saved for undo: ${errorMessage(error)}`);
    } finally {
      this.folders.release();
    }
    try {
      for (const change of this.#unstored) this.#redactedPaths.add(...change);
      if (this.#unstored.length === UNSTORED_MAX) throw new Error("their names could not be stored");
    } catch (error) {
      this.onNote(`some of the run's changes will need \`lorica undo --all\`: ${errorMessage(error)}`);
    }
  }
}
