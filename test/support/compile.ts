import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

/** Builds the small C programs that the sandbox tests use. */
export default function compile() {
  const at = (path: string) => fileURLToPath(new URL(path, import.meta.url));
  for (const name of ["probe", "pty", "restless"]) {
    const flags = ["-D_GNU_SOURCE", "-O1", "-Wall", "-Wextra", "-Werror", "-pthread"];
    execFileSync(process.env.CC || "cc", [...flags, "-o", at(`../../build/test-${name}`), at(`${name}.c`)]);
  }
}
