// The `lorica society` commands for firms and contracts.

import { fileUpload } from "../../../agents/society/asset-store.js";
import { checkContract } from "../../../agents/society/contract-check.js";
import { budgetOf } from "../../../agents/society/machine/firms.js";
import { memberNamed } from "../../../agents/society/membership.js";
import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { shortId } from "../../../record/describe/phrases.js";
import { parseWholeNumber } from "../arguments/numbers.js";
import { EXIT, printNote } from "../terminal/output.js";
import { printOutcome, type SocietyFlags, withSigner, withSociety } from "./open.js";

interface ContractFlags extends SocietyFlags {
  readonly firm: string;
  readonly role: string[];
  readonly check: string;
  readonly with?: string[];
  readonly generations: string;
}

export function firm(name: string, names: string[], flags: SocietyFlags): Promise<void> {
  return withSigner(flags, async (society, signer) => {
    const members = names.map((member) => memberNamed(society.state, member).id);
    printOutcome(
      flags,
      { record: await society.act(signer, { type: "firm", name, members }) },
      `Formed ${name}.`,
    );
  });
}

export function contract(words: string[], flags: ContractFlags): Promise<void> {
  return withSigner(flags, async (society, signer) => {
    const roles = flags.role.map((given) => {
      const [, role, name, pay, files] = /^([^=]+)=([^:]+):([^:]+):(.+)$/.exec(given) ?? [];
      if (!role || !name || !pay || !files)
        throw new LoricaError("USAGE", `--role "${given}" is not ROLE=AGENT:CREDITS:FILE[,FILE...]`);
      return {
        role: role.trim(),
        member: memberNamed(society.state, name.trim()).id,
        pay: parseWholeNumber("--role", pay),
        delivers: files.split(",").map((file) => file.trim()),
      };
    });
    const generations = parseWholeNumber("--generations", flags.generations);
    const terms = { firm: flags.firm, title: words.join(" "), roles, command: flags.check, generations };
    const { sequence: id } = await society.actWithFiles(
      signer,
      (flags.with ?? []).map(fileUpload),
      (files) => ({
        type: "contract",
        ...terms,
        files,
      }),
    );
    printOutcome(
      flags,
      { contract: id },
      `Contract ${id} is open, with ${count(budgetOf({ roles }), "credit")} in escrow.`,
    );
  });
}

export function commit(
  id: string,
  paths: string[],
  flags: SocietyFlags & { lesson?: string[] },
): Promise<void> {
  const number = parseWholeNumber("the contract", id);
  return withSigner(flags, async (society, signer) => {
    const { files } = await society.actWithFiles(signer, paths.map(fileUpload), (files) => ({
      type: "commit",
      contract: number,
      files,
      lessons: flags.lesson ?? [],
    }));
    printOutcome(flags, { files }, ...files.map(({ name, hash }) => `${hash}  ${name}`));
  });
}

export function check(id: string, flags: SocietyFlags & { vouch?: boolean }): Promise<void> {
  const number = parseWholeNumber("the contract", id);
  return withSociety(flags, async (society) => {
    const acceptance = await checkContract(society, number, {
      vouches: flags.vouch ?? false,
      onNote: (note) => printNote(`lorica: ${note}`),
    });
    const { passed, code, run, output } = acceptance;
    if (output.trim() && !flags.json)
      printNote(
        ...output
          .trimEnd()
          .split("\n")
          .map((line) => `  | ${line}`),
      );
    if (!passed) process.exitCode = EXIT.checkFailed;
    printOutcome(
      flags,
      acceptance,
      passed
        ? `Contract ${number} passed, and is paid.`
        : `Contract ${number} failed with exit ${code}. It stays open for new results.`,
      `  see  lorica log --run ${shortId(run)} --agent ${society.checkAgent}`,
    );
  });
}

export function feedback(id: string, about: string, verdict: string, flags: SocietyFlags): Promise<void> {
  const number = parseWholeNumber("the contract", id);
  return withSigner(flags, async (society, signer) => {
    const member = memberNamed(society.state, about);
    await society.act(signer, {
      type: "feedback",
      contract: number,
      about: member.id,
      score: verdict === "good" ? 1 : -1,
    });
    printOutcome(flags, { karma: member.karma }, `${member.name} has ${member.karma} karma.`);
  });
}
