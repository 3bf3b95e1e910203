import { closeSync, mkdirSync, openSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { errorCode, LoricaError } from "../../base/errors.js";
import { workspaceRoot } from "../../base/home.js";
import { isWithin, tracePath, tryLstat } from "../../base/paths.js";
import { wasWritable } from "../../policy/constitution/store.js";
import { loadImposedConstitution } from "../../policy/orders/governing.js";

interface CreateRequest {
  readonly home: string;
  readonly workspace: string;
  readonly agent: string;
  readonly allowCreate: readonly string[];
  readonly allowWrite: readonly string[];
}

/**
 * Implements `--allow-create`. Creates each missing path, as a folder if it ends with a slash, and returns
 * all the paths in absolute form. Nothing is created unless every path passes the checks.
 */
export async function createPaths(request: CreateRequest): Promise<string[]> {
  const { home, agent, workspace: cwd, allowCreate, allowWrite } = request;
  if (allowCreate.includes(""))
    throw new LoricaError("USAGE", "--allow-create needs a path", "name a file, or a FOLDER/");
  if (await loadImposedConstitution({ home, agent, cwd, flags: {} }))
    throw new LoricaError(
      "PATH_REFUSED",
      "the fleet's constitution governs this agent, so --allow-create cannot apply",
      "`lorica policy show` prints it",
    );

  const writable = [workspaceRoot(cwd), ...allowWrite].map((text) => tracePath(absolute(text)).real);
  const missing = allowCreate.filter((text) => !tryLstat(tracePath(absolute(text)).real));
  for (const text of missing) refuseMisplaced(absolute(text), home, writable);
  for (const text of missing) create(absolute(text), text.endsWith("/"));
  return allowCreate.map(absolute);
}

function absolute(text: string): string {
  return resolve(text.replace(/^~(?=\/|$)/, () => homedir()));
}

/**
 * Refuses a path inside LORICA_HOME, or behind a link that an earlier run or the repository's author could
 * have planted.
 */
function refuseMisplaced(path: string, home: string, writable: readonly string[]): void {
  const { real, links } = tracePath(path);
  const link = links.find(
    (each) => wasWritable(home, each.path) || writable.some((folder) => isWithin(each.path, folder)),
  );
  if (link)
    throw new LoricaError(
      "PATH_REFUSED",
      `${path} leads to ${real} through ${link.path}, a link that an agent could have made`,
      "if you mean that location, allow it by its real path",
    );
  if (isWithin(real, tracePath(home).real))
    throw new LoricaError(
      "PATH_REFUSED",
      `${path} is inside ${home}, which no sandbox can access`,
      "choose another place",
    );
}

function create(path: string, isFolder: boolean): void {
  const { real } = tracePath(path);
  try {
    mkdirSync(isFolder ? real : dirname(real), { recursive: true });
    if (!tryLstat(real)) closeSync(openSync(real, "wx"));
  } catch (error) {
    throw new LoricaError(
      "PATH_REFUSED",
      `${path} cannot be created (${errorCode(error)})`,
      "choose a place that you can write to",
    );
  }
}
