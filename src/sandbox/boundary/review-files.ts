import { isInInstalledPackage } from "../../base/paths.js";

// Shells and editors run these files when the user enters or opens a folder. Writing them is ordinary work,
// so it is not refused. The run's summary names each one instead, for the user to review.
const RUN_ON_OPENING = new RegExp(
  `/(?:${[
    /\.envrc(?:\.local)?|\.autoenv(?:_leave)?\.zsh|\.?mise(?:\.[\w-]+)*\.toml|\.?mise\/config\.toml/,
    /\.(?:bashrc|bash_profile|bash_login|profile|zshrc|zshenv|zprofile|zlogin)|fish\/(?:config|conf\.d\/[^/]+)\.fish/,
    /\.vscode\/(?:tasks|settings|launch)\.json|[^/]+\.code-workspace|\.zed\/(?:tasks|settings|debug)\.json/,
    /\.devcontainer\.json|\.devcontainer\/(?:[^/]+\/)?devcontainer\.json/,
    /\.idea\/(?:workspace|watcherTasks|startup|runConfigurations\/[^/]+)\.xml|\.run\/[^/]+\.run\.xml/,
    /\.(?:exrc|vimrc|lvimrc|nvimrc|nvim\.lua|lazy\.lua|dir-locals(?:-2)?\.el)|\.helix\/languages\.toml/,
  ]
    .map(({ source }) => source)
    .join("|")})$`,
  "i",
);

/** A link with one of these names could lead to a folder that holds such a file. */
const HOLDS_ONE =
  /\/(?:\.?mise|fish(?:\/conf\.d)?|\.(?:vscode|zed|run|helix)|\.(?:devcontainer|idea)(?:\/[^/]+)?)$/i;

export function mayLeadToShellOrEditorFile(link: string): boolean {
  return HOLDS_ONE.test(link) && !isInInstalledPackage(link);
}

export function isRunByShellOrEditor(path: string): boolean {
  return RUN_ON_OPENING.test(path) && !isInInstalledPackage(path);
}
