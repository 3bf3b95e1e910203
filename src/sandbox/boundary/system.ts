import { existsSync, readdirSync, readFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { tracePath, tryLstat } from "../../base/paths.js";
import { unsupportedSystem } from "../launcher/failures.js";
import { readUserAccount } from "./homes.js";
import { readSystemFile } from "./system-files.js";
import { FileView } from "./view.js";

/** Every sandbox can read these. */
export const SYSTEM_FOLDERS = [
  ...["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"],
  ...["/nix/store", "/gnu/store", "/snap", "/run/current-system"],
  ...["/var/lib/ca-certificates", "/var/lib/dpkg", "/var/cache/fontconfig"],
];
/** Every sandbox gets its own empty, writable folder at each of these paths. */
export const SCRATCH_FOLDERS = ["/tmp", "/var/tmp", "/dev/shm"];
const DEVICES = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS = {
  fd: "/proc/self/fd",
  stdin: "/proc/self/fd/0",
  stdout: "/proc/self/fd/1",
  stderr: "/proc/self/fd/2",
  ptmx: "pts/ptmx",
};
const SSH_SNIPPETS = "/etc/ssh/ssh_config.d";

/**
 * Creates the view that every sandbox starts from: read-only system folders, a few devices and private temp
 * folders.
 */
export function createSystemView(scratchBytes?: number): FileView {
  if (process.platform !== "linux") throw unsupportedSystem();
  const view = new FileView();
  for (const path of ["/", "/dev", "/run"]) view.place({ kind: "empty", path }, "none");
  view.place({ kind: "proc", path: "/proc" }, "protected");
  view.place({ kind: "terminals", path: "/dev/pts" }, "device");
  for (const name of DEVICES) view.place({ kind: "device", path: `/dev/${name}` }, "device");
  for (const [name, target] of Object.entries(DEVICE_LINKS)) view.link(`/dev/${name}`, target);
  for (const path of SCRATCH_FOLDERS) {
    view.place({ kind: "scratch", path, argument: String(scratchBytes ?? "") }, "private");
  }
  view.grant(SYSTEM_FOLDERS, "read");
  view.replace("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:15 attempts:1\n");
  view.replace("/etc/hosts", `127.0.0.1 localhost ${hostname()}\n::1 localhost\n`);
  if (process.getuid?.() !== 0) keepSshWorking(view);
  return view;
}

/**
 * Works around two things that make ssh fail in a user namespace. Root's config files appear to belong to
 * `nobody`, so they are replaced by copies. A directory service such as LDAP is unreachable, so the user is
 * added to /etc/passwd.
 */
function keepSshWorking(view: FileView): void {
  for (const name of existsSync(SSH_SNIPPETS) ? readdirSync(SSH_SNIPPETS) : []) {
    const snippet = readSystemFile(join(SSH_SNIPPETS, name));
    if (snippet !== undefined) view.replace(join(SSH_SNIPPETS, name), `${snippet}\n`);
  }
  const accounts = readSystemFile("/etc/passwd") ?? "";
  if (accounts.split("\n").some((line) => line.split(":")[2] === String(process.getuid?.()))) return;
  const user = readUserAccount();
  if (user)
    view.replace(
      "/etc/passwd",
      `${accounts}\n${user.username}:x:${user.uid}:${user.gid}::${user.homedir}:/bin/sh\n`,
    );
}

/**
 * Lists the Unix sockets that the host's programs have bound. They are hidden because Landlock does not
 * restrict them on every kernel.
 */
export function listHostSockets(): string[] {
  const paths = readFileSync("/proc/net/unix", "utf8").matchAll(/^(?:\S+ +){7}(\/.*)$/gm);
  return [...new Set(Array.from(paths, ([, path = ""]) => path))]
    .filter((path) => tryLstat(path)?.isSocket())
    .map((path) => tracePath(path).real);
}
