// Compiles the launcher. With --optional a failure is only reported: all but `lorica run` works without it.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const sources = fileURLToPath(new URL(".", import.meta.url));
const output = join(sources, "..", "build");
const FLAGS = [
  ...["-std=gnu11", "-O2", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Wshadow", "-Wformat=2"],
  ...["-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2", "-fstack-protector-strong", "-fPIE", "-pie"],
  "-Wl,-z,relro,-z,now",
];

/** @returns {void} */
function compile() {
  if (process.platform !== "linux") throw new Error("the sandbox needs Linux");
  const [compiler = "cc", ...flags] = `${process.env.CC || "cc"} ${process.env.CFLAGS ?? ""}`
    .trim()
    .split(/\s+/);
  const files = readdirSync(sources).filter((name) => name.endsWith(".c"));
  const draft = join(output, `lorica-launcher.${process.pid}`);
  mkdirSync(output, { recursive: true });
  execFileSync(compiler, [...flags, ...FLAGS, "-o", draft, ...files], { cwd: sources, stdio: "inherit" });
  renameSync(draft, join(output, "lorica-launcher"));
}

try {
  compile();
} catch (error) {
  console.error(`lorica: the launcher was not built (${error instanceof Error ? error.message : error}).`);
  console.error("  All but `lorica run` works without it; `lorica doctor` names the cure.");
  if (!process.argv.includes("--optional")) process.exitCode = 1;
}
