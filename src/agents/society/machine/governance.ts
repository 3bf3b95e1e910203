// Proposals: safety pairs and block lists that bind every member once a quorum backs them.
import { activeMember, isTrusted, type Move, memberOf, type Proposal, refuse, type State } from "./state.js";

const OPEN_PROPOSALS_MAX = 10;

/** Any member can make a proposal, but only trusted members count as backers. */
export const propose: Move<"propose"> = (state, { type: _, ...content }, { by, sequence: id }) => {
  const member = activeMember(state, by);
  if (member.openProposals >= OPEN_PROPOSALS_MAX)
    refuse(`${member.name} has ${OPEN_PROPOSALS_MAX} proposals open`);
  if (Object.values(content).every(({ length }) => length === 0)) refuse("the proposal is empty");
  if (
    content.pairs.some(
      ({ blocked, harmless }) => !blocked.trim() || !harmless.trim() || blocked.trim() === harmless.trim(),
    )
  )
    refuse("a pair needs two texts that differ");
  return () => {
    const proposal = {
      ...content,
      id,
      by,
      backers: new Set(isTrusted(state, by) ? [by] : []),
      isAdopted: false,
    };
    state.proposals.set(id, proposal);
    member.openProposals++;
    adoptIfQuorate(state, proposal);
  };
};

export const back: Move<"back"> = (state, { proposal: id }, { by }) => {
  const { name } = activeMember(state, by);
  const proposal = state.proposals.get(id) ?? refuse(`there is no proposal ${id}`);
  if (!isTrusted(state, by)) refuse(`${name} is not trusted, which requires ${state.charter.trust} karma`);
  if (proposal.isAdopted) refuse(`proposal ${id} is adopted already`);
  if (proposal.backers.has(by)) refuse(`${name} backs proposal ${id} already`);
  return () => {
    proposal.backers.add(by);
    adoptIfQuorate(state, proposal);
  };
};

/** Adopts the proposal if it has a quorum. Backers who are no longer trusted are removed first. */
function adoptIfQuorate(state: State, proposal: Proposal): void {
  for (const id of proposal.backers) if (!isTrusted(state, id)) proposal.backers.delete(id);
  proposal.isAdopted = proposal.backers.size >= state.charter.quorum;
  if (!proposal.isAdopted) return;
  memberOf(state, proposal.by).openProposals--;
  for (const id of [...proposal.members, ...proposal.assets]) state.blocked.add(id);
}
