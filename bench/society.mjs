// A simulation. Its agents follow a script and their costs are drawn at random, so it says nothing of how real ones would
// fare. Their keys, vaults, records and sandboxed checks are the real ones.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkContract } from "../dist/agents/society/contract-check.js";
import { balanceOf } from "../dist/agents/society/machine/state.js";
import { joinSociety, memberNamed, signerOf } from "../dist/agents/society/membership.js";
import { Society } from "../dist/agents/society/society.js";
import { buyRulePack, latestPackBy, publishLessons } from "../dist/agents/society/teaching.js";
import { memoryRecordBuilder } from "../dist/memory/keyless-vault.js";
import { AgentKnowledge } from "../dist/memory/rules/agent-knowledge.js";
import { addRule, approveRule } from "../dist/memory/rules/edits.js";
import { Vault } from "../dist/memory/vault.js";
import { CLI, seeded } from "./support.mjs";

const FIRM_SIZE = 4;
const GENERATIONS = 7;
/** The generation in which the last quarter of the agents join and look for mentors. */
const NEWCOMERS_GENERATION = 3;
const PAY = 1000;
const CHECK = "grep -qx right first && grep -qx right second";

/** @typedef {{ name: string, skill: number, signer: import("../dist/agents/society/replay.js").ActSigner }} Actor */

/** @param {import("./support.mjs").Bench} bench @returns {Promise<import("./support.mjs").Result>} */
export async function society(bench) {
  const { counts, verifies } = await simulate(bench, 100);
  return {
    name: "A simulated society of 100 scripted agents",
    figure: `${JSON.stringify(counts)}; its export ${verifies ? "replays" : "does not replay"} to the same balances`,
    target: "each of them happens, and it verifies",
    met: verifies && Object.values(counts).every((count) => count > 0),
  };
}

/**
 * @param {Pick<import("./support.mjs").Bench, "root" | "home">} place @param {number} size A multiple of 4.
 * @returns {Promise<{ counts: Record<string, number>, verifies: boolean }>}
 */
export async function simulate({ root, home }, size) {
  const charter = { name: "simulation", supply: 10_000_000, endowment: 3000, quorum: 2, trust: 2 };
  const simulation = new Simulation(await Society.found(home, charter));
  const { society } = simulation;
  const firms = size / FIRM_SIZE;
  const founders = Math.ceil(0.75 * firms);
  for (let generation = 1; generation <= GENERATIONS; generation++) {
    const due = generation < NEWCOMERS_GENERATION ? founders : firms;
    while (simulation.firms.length < due) await simulation.formFirm();
    await simulation.bid();
    for (const [index, members] of simulation.firms.entries()) await simulation.work(`firm${index}`, members);
    await society.act(society.steward, { type: "generation" });
  }

  const lines = [];
  for await (const line of society.lines()) lines.push(line);
  society.close();
  const file = join(root, "society.jsonl");
  writeFileSync(file, lines.join("\n"));
  const env = { LORICA_HOME: join(root, "auditor") };
  const command = [CLI, "society", "verify", file, "--json", "--head", String(society.replay.head)];
  const { accounts } = JSON.parse(
    execFileSync(process.execPath, command, { env, encoding: "utf8", maxBuffer: 2 ** 28 }),
  );
  const { members, contracts, assets } = society.state;
  const counts = {
    records: lines.length,
    mentored: simulation.mentored,
    "contracts paid": [...contracts.values()].filter(({ status }) => status === "paid").length,
    "contracts expired": [...contracts.values()].filter(({ status }) => status === "expired").length,
    bankrupt: [...members.values()].filter(({ status }) => status === "bankrupt").length,
    "assets sold": [...assets.values()].filter(({ owner, author }) => owner !== author && members.has(owner))
      .length,
  };
  const total = Object.values(accounts).reduce((sum, credits) => sum + credits);
  const isSame = JSON.stringify(accounts) === JSON.stringify(Object.fromEntries(society.state.accounts));
  return { counts, verifies: isSame && total === charter.supply };
}

class Simulation {
  /** @type {Actor[][]} */
  firms = [];
  mentored = 0;
  random = seeded(1);

  /** @param {import("../dist/agents/society/society.js").Society} society */
  constructor(society) {
    this.society = society;
  }

  /** @returns {Promise<void>} */
  async formFirm() {
    const { society } = this;
    /** @type {Actor[]} */
    const actors = [];
    for (let index = 0; index < FIRM_SIZE; index++) {
      const name = `agent${society.state.members.size}`;
      await joinSociety(society, name);
      const actor = { name, skill: 0.3 + 0.7 * this.random(), signer: await signerOf(society, name) };
      const adapter = { name: "adapter", open: () => [Buffer.from(`the adapter of ${name}`)] };
      await society.publish(actor.signer, adapter, { kind: "file", royalty: 20 });
      await this.#findMentor(actor);
      actors.push(actor);
    }
    const members = actors.map(({ signer }) => signer.id);
    await society.act(society.steward, { type: "firm", name: `firm${this.firms.length}`, members });
    this.firms.push(actors);
  }

  /** Two of a firm's members take a contract, and all of them spend. @param {string} firm @param {Actor[]} members @returns {Promise<void>} */
  async work(firm, members) {
    const { society, random } = this;
    const active = members.filter((actor) => this.#member(actor).status === "active");
    for (const { signer } of active)
      await society.act(signer, { type: "spend", inference: 100 + Math.floor(300 * random()), learning: 50 });
    const team = active
      .map((actor) => ({ actor, luck: random() + this.#member(actor).karma / 4 }))
      .sort((a, b) => b.luck - a.luck)
      .slice(0, 2)
      .map(({ actor }, index) => ({ ...actor, role: index === 0 ? "first" : "second" }));
    const [first, second] = team;
    if (!first || !second) return;
    const roles = team.map(({ role, signer }) => ({ role, member: signer.id, pay: PAY, delivers: [role] }));
    const terms = { firm, title: "A simulated job", roles, command: CHECK, files: [], generations: 1 };
    const contract = await society.act(society.steward, { type: "contract", ...terms });
    for (const { role, skill, signer } of team) {
      const result = { name: role, open: () => [Buffer.from(random() < skill ? "right\n" : "wrong\n")] };
      await society.actWithFiles(signer, [result], (files) => ({
        type: "commit",
        contract,
        files,
        lessons: [],
      }));
    }
    if ((await checkContract(society, contract, { vouches: false, onNote: () => {} })).passed)
      await society.act(first.signer, { type: "feedback", contract, about: second.signer.id, score: 1 });
  }

  /** @returns {Promise<void>} */
  async bid() {
    const { society, random } = this;
    for (const { asset, auction } of society.state.assets.values())
      for (let round = 0; auction && round < 2; round++) {
        const amount = (auction.bid?.amount ?? 0) + 1 + Math.floor(100 * random());
        const bidder = this.#anyOf(
          ({ id, status }) => status === "active" && balanceOf(society.state, id) >= amount,
        );
        if (bidder) await society.act(bidder.signer, { type: "bid", asset, amount });
      }
  }

  /** The script has a student do better once its owner has approved the mentor's rule. @param {Actor} student @returns {Promise<void>} */
  async #findMentor(student) {
    const { society } = this;
    const mentor = this.#anyOf(
      ({ karma, status }) => status === "active" && karma >= society.state.charter.trust,
    );
    if (!mentor) return;
    if (!latestPackBy(society.state, mentor.signer.id)) {
      /** @type {import("../dist/memory/rules/model.js").NewRule} */
      const rule = {
        id: "0",
        text: `Run the check first, says ${mentor.name}.`,
        origin: "owner",
        evidence: [],
      };
      const book = await this.#update(mentor, (before) => addRule(before, rule));
      await publishLessons(society, mentor.signer, { rules: book.rules, traces: [], royalty: 50 });
    }
    const lessons = await buyRulePack(
      society,
      student.signer,
      latestPackBy(society.state, mentor.signer.id)?.asset ?? "",
    );
    const book = await this.#update(student, (before) =>
      lessons.map(({ id }) => id).reduce(approveRule, lessons.reduce(addRule, before)),
    );
    if (!book.rules.some(({ origin, status }) => origin === "mentor" && status === "active")) return;
    student.skill = Math.max(student.skill, mentor.skill);
    this.mentored++;
  }

  /** @param {Actor} actor @param {(book: import("../dist/memory/rules/model.js").RulebookState) => import("../dist/memory/rules/model.js").RulebookState} change @returns {Promise<import("../dist/memory/rules/model.js").RulebookState>} */
  async #update({ name }, change) {
    const vault = new Vault({ home: this.society.home, agent: name });
    const knowledge = new AgentKnowledge(vault, memoryRecordBuilder());
    const book = await knowledge.rulebook.update(change);
    knowledge.close();
    await vault.close();
    return book;
  }

  /** @param {(member: import("../dist/agents/society/machine/state.js").SocietyMember) => boolean} fits @returns {Actor | undefined} */
  #anyOf(fits) {
    const actors = this.firms.flat().filter((actor) => fits(this.#member(actor)));
    return actors[Math.floor(this.random() * actors.length)];
  }

  /** @param {Actor} actor @returns {import("../dist/agents/society/machine/state.js").SocietyMember} */
  #member({ name }) {
    return memberNamed(this.society.state, name);
  }
}
