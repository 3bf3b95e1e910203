// Firms and contracts. A client's payment is held in escrow until the work passes its check or the contract
// expires.
import type { ActOf } from "./acts.js";
import {
  type ActHandler,
  activeMember,
  addKarma,
  type Contract,
  type Firm,
  type FirmRule,
  memberName,
  memberOf,
  memberStatus,
  refuseAct,
  requireActor,
  requireFunds,
  requireSteward,
  type SocietyState,
  STEWARD,
  transfer,
} from "./state.js";

const KARMA_FOR_WORK = 2;
const CHECKS_MAX = 10;
const FIRM_RULES_MAX = 100;
/** A firm drops a rule once it has this many more failures than successes. */
const HARM_MAX = 2;

export const firm: ActHandler<"firm"> = (state, { name, members }, origin) => {
  requireActor(state, origin);
  if (state.firms.has(name)) refuseAct(`there is a firm ${name} already`);
  for (const id of members) activeMember(state, id);
  return () => state.firms.set(name, { name, members: [...new Set(members)], rules: [] });
};

export const contract: ActHandler<"contract"> = (state, { type: _, generations, ...terms }, origin) => {
  requireActor(state, origin);
  const { members } = firmOf(state, terms.firm);
  for (const { member } of terms.roles) {
    const { name } = activeMember(state, member);
    if (!members.includes(member)) refuseAct(`${name} is not in the firm ${terms.firm}`);
    if (member === origin.by) refuseAct("a client cannot hire itself");
  }
  requireDistinct(
    terms.roles.map(({ role }) => role),
    "role",
  );
  requireDistinct(
    terms.roles.map(({ member }) => memberName(state, member)),
    "member",
  );
  // Some file systems ignore case and Unicode normalisation, so names must differ by more than those.
  const names = [...terms.files.map(({ name }) => name), ...terms.roles.flatMap(({ delivers }) => delivers)];
  requireDistinct(
    names.map((name) => name.normalize().toLowerCase()),
    "file",
  );
  const budget = budgetOf(terms);
  requireFunds(state, origin.by, budget);
  return () => {
    const { sequence: id, by: client } = origin;
    const progress = {
      status: "open",
      commits: new Map(),
      judged: new Set<string>(),
      feedback: new Set<string>(),
    } as const;
    const lastGeneration = state.generation + generations - 1;
    const made: Contract = {
      ...terms,
      ...progress,
      id,
      client,
      lastGeneration,
      isVouched: client === STEWARD,
    };
    state.contracts.set(id, made);
    state.open.contracts.add(made);
    transfer(state, client, escrowOf(id), budget);
  };
};

export const commit: ActHandler<"commit"> = (state, { contract: id, files, lessons }, { by, sequence }) => {
  const { name } = activeMember(state, by);
  const open = requireOpenContract(state, id);
  const { delivers } =
    open.roles.find(({ member }) => member === by) ?? refuseAct(`${name} has no role in contract ${id}`);
  // An extra file could replace a program or a settings file that the check uses.
  if (
    files
      .map((file) => file.name)
      .sort()
      .join("/") !== delivers.toSorted().join("/")
  )
    refuseAct(`${name} must deliver these files, and no others: ${delivers.join(", ")}`);
  return () => open.commits.set(by, { sequence, files, lessons });
};

export const verdict: ActHandler<"verdict"> = (state, act, origin) => {
  requireSteward(origin);
  const open = requireOpenContract(state, act.contract);
  if (String(commitsToCheck(state, open)) !== String(act.commits))
    refuseAct("a result was replaced while it was checked");
  return () => {
    open.isVouched ||= act.vouches;
    if (open.isVouched) updateFirmRules(firmOf(state, open.firm), open, act);
    open.judged.add(resultsKey(open));
    if (!act.passed) return;
    open.status = "paid";
    state.open.contracts.delete(open);
    for (const { member: id, pay } of open.roles) {
      const member = memberOf(state, id);
      transfer(state, escrowOf(open.id), id, pay);
      if (!open.isVouched || memberStatus(member) !== "active") continue;
      member.recent.reward += pay;
      member.total.reward += pay;
      member.recent.hasWorked = true;
      addKarma(member, KARMA_FOR_WORK);
    }
  };
};

/**
 * Changes a worker's karma. Only those who took part in a contract may give feedback, once about each other
 * worker.
 */
export const feedback: ActHandler<"feedback"> = (state, { contract: id, about, score }, origin) => {
  requireActor(state, origin);
  const { status, client, commits, isVouched, feedback: given } = contractOf(state, id);
  const member = memberOf(state, about);
  if (status === "open") refuseAct(`contract ${id} is still open`);
  if (!isVouched) refuseAct(`the steward has not vouched for contract ${id}, so it does not affect karma`);
  if (origin.by !== client && !commits.has(origin.by))
    refuseAct(`${memberName(state, origin.by)} took no part in contract ${id}`);
  if (!commits.has(about) || about === origin.by)
    refuseAct(`${member.name} did no work for another in contract ${id}`);
  if (score > 0 && status !== "paid") refuseAct("only work that passed its check can be praised");
  if (given.has(`${origin.by} ${about}`)) refuseAct("that feedback was given already");
  return () => {
    given.add(`${origin.by} ${about}`);
    addKarma(member, score);
  };
};

/**
 * Returns the sequence numbers of the commits to check. The same files are checked only once, so that a flaky
 * check cannot be retried until it passes.
 */
export function commitsToCheck(state: SocietyState, contract: Contract): number[] {
  const { id, roles, commits, judged } = contract;
  if (judged.size >= CHECKS_MAX)
    refuseAct(`contract ${id} has failed ${CHECKS_MAX} checks, and gets no more`);
  const sequences = roles.map(
    ({ role, member }) =>
      commits.get(member)?.sequence ??
      refuseAct(`${memberName(state, member)} has committed nothing as ${role}`),
  );
  return judged.has(resultsKey(contract))
    ? refuseAct(`contract ${id} has no new result since its check failed`)
    : sequences;
}

/**
 * Refunds the client. If the contract is vouched for and failed a check, each member who committed loses
 * karma.
 */
export function expire(state: SocietyState, open: Contract): void {
  open.status = "expired";
  state.open.contracts.delete(open);
  transfer(state, escrowOf(open.id), open.client, budgetOf(open));
  if (open.isVouched && open.judged.size > 0)
    for (const id of open.commits.keys()) addKarma(memberOf(state, id), -1);
}

export function requireOpenContract(state: SocietyState, id: number): Contract {
  const found = contractOf(state, id);
  return found.status === "open" ? found : refuseAct(`contract ${id} is ${found.status}`);
}

export function firmOf({ firms }: SocietyState, name: string): Firm {
  return firms.get(name) ?? refuseAct(`there is no firm ${name}`);
}

export function budgetOf({ roles }: Pick<Contract, "roles">): number {
  return roles.reduce((sum, { pay }) => sum + pay, 0);
}

/**
 * Updates a firm's rules after a check. A pass adds the lessons that came with the commits; a failure adds a
 * warning.
 */
function updateFirmRules(
  firm: Firm,
  { id, client, command, commits, judged }: Contract,
  { passed }: ActOf<"verdict">,
): void {
  const warning = `Before you commit a result, make sure that this passes: ${command}`;
  const lessons = passed
    ? [...commits].flatMap(([author, { lessons }]) => lessons.map((text) => ({ text, author })))
    : [{ text: warning, author: client }];
  for (const rule of firm.rules) {
    if (passed) rule.helped++;
    else if (judged.size === 0 && rule.text !== warning) rule.harmed++;
  }
  const worth = ({ helped, harmed }: FirmRule): number => helped - harmed;
  firm.rules = firm.rules.filter((rule) => worth(rule) > -HARM_MAX);
  for (const lesson of lessons)
    if (firm.rules.length < FIRM_RULES_MAX && !firm.rules.some(({ text }) => text === lesson.text))
      firm.rules.push({ ...lesson, contract: id, helped: 0, harmed: 0 });
}

function contractOf({ contracts }: SocietyState, id: number): Contract {
  return contracts.get(id) ?? refuseAct(`there is no contract ${id}`);
}

/** The name of the account that holds a contract's payment. */
function escrowOf(contract: number): string {
  return `contract ${contract}`;
}

/** A text that identifies the set of files committed so far. */
function resultsKey({ commits }: Contract): string {
  const files = [...commits.values()].flatMap((each) => each.files);
  return files
    .map(({ name, hash }) => `${name} ${hash}`)
    .sort()
    .join("/");
}

function requireDistinct(names: readonly string[], what: string): void {
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice !== undefined) refuseAct(`the ${what} ${twice} would appear twice in one contract`);
}
