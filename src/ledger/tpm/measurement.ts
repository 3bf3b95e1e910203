import { createHash, hash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../base/installation.js";

/** The digests of Lorica's code and of the constitution that a quote attests. Each is 64 hex digits. */
export interface TpmMeasurement {
  readonly code: string;
  readonly constitution: string;
}

/**
 * Hashes this installation as it is on disk now: modules, bundles, their code caches and the launcher, but
 * not Node or other packages. Lorica measures itself, so maliciously changed code can report a false digest.
 */
export function measureCode(): string {
  const digest = createHash("sha256").update("lorica code v1\n");
  for (const name of ["package.json", "dist", "build/lorica-launcher"].flatMap((top) =>
    filesAt(PACKAGE_ROOT, top),
  ))
    digest.update(`${hash("sha256", readFileSync(join(PACKAGE_ROOT, name)))} ${name}\0`);
  return digest.digest("hex");
}

function filesAt(root: string, name: string): string[] {
  const path = join(root, name);
  if (/\.(?:d\.ts|npmignore)$/.test(name) || !existsSync(path)) return [];
  if (!statSync(path).isDirectory()) return [name];
  return readdirSync(path)
    .sort()
    .flatMap((entry) => filesAt(root, `${name}/${entry}`));
}
