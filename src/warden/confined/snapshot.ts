import { errorMessage } from "../../base/errors.js";
import { agentFolder } from "../../base/home.js";
import { tracePath } from "../../base/paths.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import type { Snapshots } from "../../sandbox/snapshot/snapshots.js";
import { isRunning } from "../../sandbox/workspace/run-markers.js";

/**
 * The snapshot of one run, for `lorica diff` and `lorica undo`. Once it is taken, its failures never stop the
 * run.
 */
export class SnapshotRecorder {
  #redactedPaths: ReturnType<Snapshots["redactedPathsOf"]> | undefined;

  private constructor(
    private readonly snapshots: Snapshots,
    private readonly run: string,
    private readonly onNote: (note: string) => void,
  ) {
    this.#redactedPaths = snapshots.redactedPathsOf(run);
  }

  /** Covers what the MCP servers can write too, because they act on the agent's calls. */
  static async take(
    run: string,
    { home, agent, constitution, keyPaths = [] }: RunSpec,
    { survey, denied }: Boundary,
    onNote: (note: string) => void,
  ): Promise<SnapshotRecorder> {
    const { Snapshots } = await import("../../sandbox/snapshot/snapshots.js");
    const snapshots = new Snapshots(agentFolder(home, agent), (each) => isRunning(home, each));
    const { roots, excluded } = survey.sweepPlan.area;
    const real = (paths: readonly string[]): string[] => paths.map((path) => tracePath(path).real);
    const serverRoots = real(Object.values(constitution.servers).flatMap(({ write }) => write));
    const area = {
      roots: [...new Set([...roots, ...serverRoots])],
      excluded: [...excluded, ...real([home, ...denied, ...keyPaths])],
    };
    snapshots.take(run, area, onNote);
    return new SnapshotRecorder(snapshots, run, onNote);
  }

  /**
   * Stores the real name of a changed path that the ledger has only in redacted form, so that `undo` can find
   * it.
   */
  noteRedactedChange(how: "changed" | "moved", path: string): void {
    try {
      this.#redactedPaths?.add(how, path);
    } catch (error) {
      this.#redactedPaths = undefined;
      this.onNote(`some of the run's changes will need \`lorica undo --all\`: ${errorMessage(error)}`);
    }
  }

  /** Stores the state of the files at the end of the run. */
  complete(): void {
    try {
      this.snapshots.complete(this.run);
    } catch (error) {
      this.onNote(`the run's changes could not be saved for undo: ${errorMessage(error)}`);
    }
  }
}
