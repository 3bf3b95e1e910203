import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

/** Builds the small C programs that the sandbox tests use. */
export default function compile() {
  const at = (path: string) => fileURLToPath(new URL(path, import.meta.url));
  const flags = ["-D_GNU_SOURCE", "-O1", "-Wall", "-Wextra", "-Werror", "-pthread"];
  for (const name of ["probe", "pty", "restless", "tracers"]) {
    execFileSync(process.env.CC || "cc", [...flags, "-o", at(`../../build/test-${name}`), at(`${name}.c`)]);
  }
  const library = [
    "-shared",
    "-fPIC",
    "-o",
    at("../../build/test-faults.so"),
    at("../faults/faults.c"),
    "-ldl",
  ];
  execFileSync(process.env.CC || "cc", [...flags, ...library]);
}
