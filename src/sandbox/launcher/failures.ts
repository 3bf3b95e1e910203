// Turns the launcher's failures into errors that say what to do.
import { readFileSync } from "node:fs";
import { getSystemErrorMap } from "node:util";
import { LoricaError } from "../../base/errors.js";
import { packageFile } from "../../base/installation.js";
import { readSystemFile } from "../boundary/system-files.js";

export const LAUNCHER = packageFile("build/lorica-launcher");

const KERNEL_HINT = "Lorica needs Linux 5.19 or later";
const CONTAINER_HINT =
  "in a container, allow user namespaces and an unmasked /proc (Docker: --security-opt seccomp=unconfined " +
  "--security-opt apparmor=unconfined --security-opt systempaths=unconfined)";
const APPARMOR_HINT =
  "AppArmor restricts user namespaces here. Give the launcher its profile:\n" +
  "lorica doctor --apparmor | sudo tee /etc/apparmor.d/lorica && sudo apparmor_parser -r /etc/apparmor.d/lorica";

function unavailable(cause: string, remedy: string): LoricaError {
  return new LoricaError("SANDBOX_UNAVAILABLE", `the sandbox cannot be set up: ${cause}`, remedy);
}

export function describeErrno(errno: number): string {
  return getSystemErrorMap().get(-errno)?.[1] ?? `error ${errno}`;
}

/** The AppArmor profile that lets this installation's launcher create user namespaces. */
export function appArmorProfile(): string {
  const template = readFileSync(packageFile("native/lorica.apparmor"), "utf8");
  return template.replace("@LAUNCHER@", () => LAUNCHER.replace(/["\\*?[\]{}^@]/g, "\\$&"));
}

export function unsupportedSystem(): LoricaError {
  return unavailable(
    `it needs Linux, and this is ${process.platform}`,
    "run Lorica in a Linux virtual machine or WSL 2; every other command works here",
  );
}

/** The hint for a native program that is missing or does not run. */
export function nativeBuildHint(): string {
  const build = packageFile("native/build.mjs");
  return `install a C compiler (Debian and Ubuntu: sudo apt install build-essential), then build it: node "${build}"`;
}

export function launcherMissing(cause: string): LoricaError {
  return unavailable(`the launcher cannot be started (${cause})`, nativeBuildHint());
}

function namespaceHint(): string {
  if (readSystemFile("/proc/sys/user/max_user_namespaces") === "0") {
    return "turn user namespaces on: sudo sysctl -w user.max_user_namespaces=16384";
  }
  if (readSystemFile("/proc/sys/kernel/unprivileged_userns_clone") === "0") {
    return "turn user namespaces on: sudo sysctl -w kernel.unprivileged_userns_clone=1";
  }
  if (readSystemFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") === "1") return APPARMOR_HINT;
  return `${CONTAINER_HINT}; Lorica cannot run inside its own sandbox`;
}

/** Explains the step at which the launcher failed, with a cause and a remedy. */
export function explainFailure(step: string, subject: string, errno: number): LoricaError {
  const reason = describeErrno(errno);
  switch (step) {
    case "user-namespace":
    case "identity":
    case "namespaces":
    case "network":
    case "mount-namespace":
      return unavailable(`this user may not create namespaces (${step}: ${reason})`, namespaceHint());
    case "landlock":
      return unavailable(
        `Landlock is off or too old (${reason})`,
        `${KERNEL_HINT}, with "landlock" in /sys/kernel/security/lsm; add it to the lsm= boot parameter`,
      );
    case "kernel":
    case "seccomp":
      return unavailable(
        `the kernel refused the system call filter (${reason})`,
        `${KERNEL_HINT}, and no other program may be supervising its system calls`,
      );
    case "mount":
      return unavailable(
        `${subject} could not be mounted (${reason})`,
        subject === "/proc" ? CONTAINER_HINT : "check that the path is still there and that you can reach it",
      );
    case "overlay":
      return unavailable(
        `the kernel refused the draft's overlay on ${subject} (${reason})`,
        "put LORICA_HOME on a local disk, and unmount anything that is mounted inside that folder",
      );
    case "decoys":
      return unavailable(
        `the decoy credentials cannot be watched (${reason})`,
        "raise fs.inotify.max_user_instances and max_user_watches with sysctl, or set containment.decoys to false",
      );
    case "streams":
      return unavailable(`a standard stream is a ${subject}`, "use a file or a pipe instead");
    default:
      return unavailable(`${[step, subject].join(" ").trim()} failed (${reason})`, "run `lorica doctor`");
  }
}
