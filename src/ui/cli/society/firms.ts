// The `lorica society` commands for firms and contracts.
import { accept } from "../../../agents/society/acceptance.js";
import { offerFile } from "../../../agents/society/asset-store.js";
import { budgetOf } from "../../../agents/society/machine/firms.js";
import { memberNamed } from "../../../agents/society/membership.js";
import { LoricaError } from "../../../base/errors.js";
import { count } from "../../../base/words.js";
import { shortId } from "../../../record/describe/phrases.js";
import { wholeNumberIn } from "../numbers.js";
import { EXIT, tell } from "../output.js";
import { acting, report, type SocietyFlags, withSociety } from "./open.js";

interface ContractFlags extends SocietyFlags {
  readonly firm: string;
  readonly role: string[];
  readonly check: string;
  readonly with?: string[];
  readonly generations: string;
}

export function firm(name: string, names: string[], flags: SocietyFlags): Promise<void> {
  return acting(flags, async (society, signer) => {
    const members = names.map((member) => memberNamed(society.state, member).id);
    report(flags, { record: await society.act(signer, { type: "firm", name, members }) }, `Formed ${name}.`);
  });
}

export function contract(words: string[], flags: ContractFlags): Promise<void> {
  return acting(flags, async (society, signer) => {
    const roles = flags.role.map((given) => {
      const [, role, name, pay, files] = /^([^=]+)=([^:]+):([^:]+):(.+)$/.exec(given) ?? [];
      if (!role || !name || !pay || !files)
        throw new LoricaError("USAGE", `--role "${given}" is not ROLE=AGENT:CREDITS:FILE[,FILE...]`);
      return {
        role: role.trim(),
        member: memberNamed(society.state, name.trim()).id,
        pay: wholeNumberIn("--role", pay),
        delivers: files.split(",").map((file) => file.trim()),
      };
    });
    const generations = wholeNumberIn("--generations", flags.generations);
    const terms = { firm: flags.firm, title: words.join(" "), roles, command: flags.check, generations };
    const { sequence: id } = await society.actOn(signer, (flags.with ?? []).map(offerFile), (files) => ({
      type: "contract",
      ...terms,
      files,
    }));
    report(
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
  const number = wholeNumberIn("the contract", id);
  return acting(flags, async (society, signer) => {
    const { files } = await society.actOn(signer, paths.map(offerFile), (files) => ({
      type: "commit",
      contract: number,
      files,
      lessons: flags.lesson ?? [],
    }));
    report(flags, { files }, ...files.map(({ name, hash }) => `${hash}  ${name}`));
  });
}

export function check(id: string, flags: SocietyFlags & { vouch?: boolean }): Promise<void> {
  const number = wholeNumberIn("the contract", id);
  return withSociety(flags, async (society) => {
    const acceptance = await accept(society, number, {
      vouches: flags.vouch ?? false,
      onNote: (note) => tell(`lorica: ${note}`),
    });
    const { passed, code, run, output } = acceptance;
    if (output.trim() && !flags.json)
      tell(
        ...output
          .trimEnd()
          .split("\n")
          .map((line) => `  | ${line}`),
      );
    if (!passed) process.exitCode = EXIT.checkFailed;
    report(
      flags,
      acceptance,
      passed
        ? `Contract ${number} passed, and is paid.`
        : `Contract ${number} failed with exit ${code}. It stays open for new results.`,
      `  story  lorica log --run ${shortId(run)} --agent ${society.judge}`,
    );
  });
}

export function feedback(id: string, about: string, verdict: string, flags: SocietyFlags): Promise<void> {
  const number = wholeNumberIn("the contract", id);
  return acting(flags, async (society, signer) => {
    const member = memberNamed(society.state, about);
    await society.act(signer, {
      type: "feedback",
      contract: number,
      about: member.id,
      score: verdict === "good" ? 1 : -1,
    });
    report(flags, { karma: member.karma }, `${member.name} has ${member.karma} karma.`);
  });
}
