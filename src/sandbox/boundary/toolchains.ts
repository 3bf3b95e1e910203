import { existsSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { isWithin, linksIn, tracePath, tryLstat } from "../../base/paths.js";
import { containsHomeOrXdgFolder } from "./homes.js";
import { SYSTEM_FOLDERS } from "./system.js";

type Environment = Readonly<Record<string, string>>;

// The subfolders of an installation that are shown. `etc` and the top folder are not, because npm and cargo
// keep their tokens there.
export const INSTALLATION_PARTS = ["bin", "lib", "lib64", "libexec", "include", "share"];
const MANAGER_PARTS: Readonly<Record<string, readonly string[]>> = {
  ".pyenv": ["versions", "version", "plugins", "pyenv.d"],
  ".volta": ["tools"],
  ".linuxbrew": ["Cellar", "opt"],
};
// A folder that contains one of these is a toolchain and nothing else: Go, a JDK, conda or a virtual
// environment.
const WHOLE_INSTALLATION_MARKS = ["go.env", "pkg/tool", "lib/jvm.cfg", "conda-meta", "pyvenv.cfg"];
const CERTIFICATE_VARIABLES = [
  ...["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"],
  ...["CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO"],
  ...["npm_config_cafile", "NPM_CONFIG_CAFILE", "YARN_CAFILE", "YARN_HTTPS_CA_FILE_PATH", "CONDA_SSL_VERIFY"],
];

/** True if everything in `folder` belongs to one toolchain, so that all of it can be shown. */
export function isWholeInstallation(folder: string): boolean {
  return WHOLE_INSTALLATION_MARKS.some((mark) => existsSync(join(folder, mark)));
}

/**
 * Lists what must be readable for the programs on PATH to work. `isSafe` checks each path before it is
 * followed.
 */
export function toolchainPaths(
  env: Environment,
  userHome: string,
  isSafe: (path: string) => boolean,
): string[] {
  const isSystem = (path: string): boolean =>
    !isWithin(path, userHome) && SYSTEM_FOLDERS.some((folder) => isWithin(path, folder));
  const isShared = (folder: string): boolean =>
    containsHomeOrXdgFolder(folder) || ["/tmp", "/var"].includes(folder);
  const usable = (path: string): boolean =>
    isAbsolute(path) && existsSync(path) && isSafe(path) && !isShared(tracePath(path).real);

  function installationOf(folder: string): string[] {
    const top = dirname(folder);
    if (top === tracePath(join(userHome, ".local")).real) return [join(top, "lib")];
    if (isShared(top)) return [];
    if (basename(folder) === "shims") return [top, join(userHome, ".tool-versions")];
    if (basename(folder) !== "bin") return [];
    if (isWholeInstallation(top)) return [top];
    const parts = [...INSTALLATION_PARTS, ...(MANAGER_PARTS[basename(top)] ?? [])].map((part) =>
      join(top, part),
    );
    return existsSync(join(folder, "rustup"))
      ? [...parts, env.RUSTUP_HOME ?? join(userHome, ".rustup")]
      : parts;
  }

  /** Finds what the links in `folder` need. Installers such as pipx and npm put only a link on PATH. */
  function linkedPrograms(folder: string): string[] {
    return linksIn(folder)
      .filter(usable)
      .flatMap((link) => {
        const program = tracePath(link).real;
        const status = tryLstat(program);
        if (isSystem(program) || !status?.isFile() || !(status.mode & 0o111)) return [];
        const nodePackage = /^.*?\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(program);
        return [link, ...(nodePackage ?? installationOf(dirname(program)))];
      });
  }

  const found = [...new Set((env.PATH ?? "").split(delimiter))].filter(usable).flatMap((entry) => {
    const folder = tracePath(entry).real;
    if (isSystem(folder)) return [entry, ...(folder === "/usr/local/bin" ? linkedPrograms(folder) : [])];
    return [entry, ...installationOf(folder), ...linkedPrograms(folder)];
  });
  return [...new Set([...found, ...CERTIFICATE_VARIABLES.map((name) => env[name] ?? "")])].filter(usable);
}
