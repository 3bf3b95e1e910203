import { homedir } from "node:os";
import { join, resolve } from "node:path";

const FENCE = /^\s*(`{3,}|~{3,})/;
const COMMENT = /<!--.*?(?:-->|$)/gs;
const CODE_SPAN = /(`+)[^`\n]+\1/g;
const IMPORT = /(?<=(?:^|\s)[*_]{0,3})@((?:[^\s\\#]|\\ ){1,1024})/g;
/** The punctuation or emphasis that may follow an import in a sentence. */
const TRAILING = /[.,;:!?)*_]{1,8}$/;

/**
 * Lists the paths that a Markdown text may import with `@PATH`, as absolute paths. Code and comments import
 * nothing. The caller must check which of them exist, since `@name` is also how people are mentioned.
 */
export function findImports(text: string, folder: string): string[] {
  const prose = withoutFencedCode(text).replace(COMMENT, "").replace(CODE_SPAN, "");
  const written = Array.from(prose.matchAll(IMPORT), ([, path = ""]) => path.replaceAll("\\ ", " "));
  const spellings = written.flatMap((path) => [path, path.replace(TRAILING, "")]);
  return [...new Set(spellings)]
    .filter((path) => path !== "" && !path.includes("\0"))
    .map((path) => resolveUserPath(path, folder));
}

/** Resolves a path as people write it in settings: from `folder`, or from the home folder after `~/`. */
export function resolveUserPath(path: string, folder: string): string {
  return /^~(?:\/|$)/.test(path) ? join(homedir(), path.slice(1)) : resolve(folder, path);
}

function withoutFencedCode(text: string): string {
  let open: string | undefined;
  const lines = text.split("\n").filter((line) => {
    const fence = FENCE.exec(line)?.[1];
    if (open === undefined) open = fence;
    else if (fence?.startsWith(open)) open = undefined;
    return open === undefined && fence === undefined;
  });
  return lines.join("\n");
}
