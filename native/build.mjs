// Compiles the launcher and the eBPF observer into build/. With --optional, a failure is reported but the
// exit code is still 0, so that Lorica can be installed without a C compiler.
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

/** @param {string} folder @returns {string[]} */
function filesIn(folder) {
  return readdirSync(join(sources, folder)).flatMap((name) =>
    name.endsWith(".c") ? join(folder, name) : [],
  );
}

/** @param {string} program @param {string[]} files @returns {void} */
function compile(program, files) {
  if (process.platform !== "linux") throw new Error("the sandbox needs Linux");
  const [compiler = "cc", ...flags] = `${process.env.CC || "cc"} ${process.env.CFLAGS ?? ""}`
    .trim()
    .split(/\s+/);
  const temporary = join(output, `${program}.${process.pid}`);
  mkdirSync(output, { recursive: true });
  execFileSync(compiler, [...flags, ...FLAGS, "-o", temporary, ...files], { cwd: sources, stdio: "inherit" });
  renameSync(temporary, join(output, program));
}

/** @param {string} what @param {string} feature What needs it. @param {() => void} build @returns {boolean} */
function tryBuild(what, feature, build) {
  try {
    build();
    return true;
  } catch (error) {
    console.error(`lorica: ${what} was not built (${error instanceof Error ? error.message : error}).`);
    console.error(
      `  Everything except ${feature} works without it. Run \`lorica doctor\` to see how to fix this.`,
    );
    if (!process.argv.includes("--optional")) process.exitCode = 1;
    return false;
  }
}

if (tryBuild("the launcher", "`lorica run`", () => compile("lorica-launcher", filesIn("."))))
  tryBuild("the eBPF observer", "`record.reads`", () =>
    compile("lorica-ebpf", ["wire.c", ...filesIn("ebpf")]),
  );
