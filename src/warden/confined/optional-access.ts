// Accesses that ordinary programs attempt unasked and can do without. The sandbox blocks them like any other,
// but records them with an `error` instead of as refusals, because the user has nothing to decide.
import { homedir } from "node:os";
import { relative } from "node:path";
import { homeFolders } from "../../sandbox/boundary/homes.js";

/** Python's bytecode files, and system-wide caches. */
const OPTIONAL_WRITES = [
  /\/__pycache__(?:\/[^/]+\.pyc(?:\.\d+)?)?$/,
  /^\/var\/cache\/(?:fontconfig|man|ldconfig)(?:\/|$)/,
  /^\/usr\/(?:local\/)?share\/fonts\/(?:.*\/)?\.uuid[^/]*$/,
  /^\/var\/lib\/libuuid\//,
  /^\/(?:usr|opt)\/.*\/chrom(?:e|ium)[^/]*\/extensions$/,
];

/**
 * Settings that shells, pagers and libraries look for in the home folder. Git's stored credentials are
 * deliberately left out.
 */
const OPTIONAL_READS =
  /^\.(?:bashrc|bash_profile|profile|zshrc|zshenv|inputrc|terminfo|gitconfig|lesshst|lesskey|manpath|fonts|fontconfig|config\/(?:git\/(?:config|ignore|attributes)|fontconfig)|local\/share\/fonts)(?:\/|$)/;

/**
 * The C library's services, and desktop services that browsers and toolkits look for even when they have no
 * window.
 */
const OPTIONAL_SOCKETS = [
  /^\/(?:var\/)?run\/(?:\.?nscd|avahi-daemon|dbus|cups|uuidd|pcscd)\//,
  // The service manager's own sockets are left out, because they can start programs outside the sandbox.
  /^\/(?:var\/)?run\/systemd\/(?:(?:userdb|journal|resolve|machine)\/|notify$)/,
  /^\/run\/user\/\d+\/(?:bus$|at-spi\/|pulse\/|pipewire-|wayland-)/,
  /^\/var\/lib\/sss\/|^\/dev\/log$|^\/(?:var\/)?run\/\.nscd_socket$/,
];

/**
 * System calls with which programs test whether they can create their own sandbox or read performance
 * counters.
 */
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
