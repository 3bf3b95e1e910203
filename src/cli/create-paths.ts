import { closeSync, mkdirSync, openSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { wasWritable } from "../constitution/index.js";
import { errorCode, LoricaError } from "../errors.js";
import { resolveHome } from "../home.js";
import { entryAt, tracePath } from "../paths.js";

/** Carries out `--allow-create`: makes each path that is missing, as a folder if it ends with a slash. */
export function createPaths(texts: readonly string[]): string[] {
  return texts.map((text) => {
    if (text === "")
      throw new LoricaError("USAGE", "--allow-create needs a path", "name a file, or a FOLDER/");
    const path = resolve(text.replace(/^~(?=\/|$)/, () => homedir()));
    const { real, links } = tracePath(path);
    if (entryAt(real)) return path;
    // Otherwise an earlier run could choose where the file appears.
    const link = links.find((each) => wasWritable(resolveHome(), each.path));
    if (link)
      throw new LoricaError(
        "PATH_REFUSED",
        `${path} leads to ${real} through ${link.path}, a link that an agent could have made`,
        "if you mean that place, allow it by its real path",
      );
    try {
      mkdirSync(text.endsWith("/") ? real : dirname(real), { recursive: true });
      if (!text.endsWith("/")) closeSync(openSync(real, "wx"));
    } catch (error) {
      throw new LoricaError(
        "PATH_REFUSED",
        `${path} cannot be created (${errorCode(error)})`,
        "choose a place that you can write to",
      );
    }
    return path;
  });
}
