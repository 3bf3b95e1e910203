// What ordinary programs try by themselves, and then do without. The sandbox stops these like anything else, and
// records them with an `error`. They are not listed as refusals, since there is nothing for the user to decide.
import { homedir } from "node:os";
import { relative } from "node:path";
import { homeFolders } from "../sandbox/boundary/homes.js";

/** Python's bytecode beside what it imports, and caches that a whole system shares. */
const OPTIONAL_WRITES = [
  /\/__pycache__(?:\/[^/]+\.pyc(?:\.\d+)?)?$/,
  /^\/var\/cache\/(?:fontconfig|man|ldconfig)(?:\/|$)/,
  /^\/usr\/(?:local\/)?share\/fonts\/(?:.*\/)?\.uuid[^/]*$/,
  /^\/var\/lib\/libuuid\//,
  /^\/(?:usr|opt)\/.*\/chrom(?:e|ium)[^/]*\/extensions$/,
];

/** Settings that shells, pagers and libraries look for in the home folder. Git's stored credentials are not among them. */
const OPTIONAL_READS =
  /^\.(?:bashrc|bash_profile|profile|zshrc|zshenv|inputrc|terminfo|gitconfig|lesshst|lesskey|manpath|fonts|fontconfig|config\/(?:git\/(?:config|ignore|attributes)|fontconfig)|local\/share\/fonts)(?:\/|$)/;

/** The C library's services, and the desktop's, which a browser or a toolkit looks for even when it has no window. */
const OPTIONAL_SOCKETS = [
  /^\/(?:var\/)?run\/(?:\.?nscd|avahi-daemon|dbus|cups|uuidd|pcscd)\//,
  // Not the service manager's own sockets, which start programs outside the sandbox.
  /^\/(?:var\/)?run\/systemd\/(?:(?:userdb|journal|resolve|machine)\/|notify$)/,
  /^\/run\/user\/\d+\/(?:bus$|at-spi\/|pulse\/|pipewire-|wayland-)/,
  /^\/var\/lib\/sss\/|^\/dev\/log$|^\/(?:var\/)?run\/\.nscd_socket$/,
];

/** How programs find out whether they may make a sandbox of their own, or read performance counters. */
const PROBES = ["clone", "unshare", "perf_event_open", "userfaultfd"];

export function isOptionalWrite(path: string): boolean {
  return OPTIONAL_WRITES.some((pattern) => pattern.test(path));
}

export function isOptionalRead(path: string): boolean {
  return [homedir(), ...homeFolders()].some((home) => OPTIONAL_READS.test(relative(home, path)));
}

export function isOptionalSocket(path: string): boolean {
  return OPTIONAL_SOCKETS.some((pattern) => pattern.test(path));
}

export function isProbe(call: string): boolean {
  return PROBES.includes(call);
}
