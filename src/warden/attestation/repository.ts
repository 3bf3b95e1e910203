import { LoricaError } from "../../base/errors.js";
import { wasWritable } from "../../policy/constitution/store.js";
import { findTrustedGit } from "../../sandbox/boundary/trusted-programs.js";
import { RepositoryReader } from "../../sandbox/git/repository/reader.js";

/** Opens the repository around `folder`, with a git that none of this home's agents could have written. */
export function openRepository(home: string, folder: string): RepositoryReader {
  const git = findTrustedGit({ isExposed: (path) => wasWritable(home, path) });
  if (!git) throw new LoricaError("COMMAND_REFUSED", "git was not found", "install git");
  return new RepositoryReader(git, folder);
}
