// Proposals: safety pairs and block lists that bind every member once a quorum backs them.
import {
  type ActHandler,
  activeMember,
  isTrusted,
  memberOf,
  refuseAct,
  type SocietyProposal,
  type SocietyState,
} from "./state.js";

const OPEN_PROPOSALS_MAX = 10;

/** Any member can make a proposal, but only trusted members count as backers. */
export const propose: ActHandler<"propose"> = (state, { type: _, ...content }, { by, sequence: id }) => {
  const member = activeMember(state, by);
  if (member.openProposals >= OPEN_PROPOSALS_MAX)
    refuseAct(`${member.name} has ${OPEN_PROPOSALS_MAX} proposals open`);
  if (Object.values(content).every(({ length }) => length === 0)) refuseAct("the proposal is empty");
  if (
    content.pairs.some(
      ({ blocked, harmless }) => !blocked.trim() || !harmless.trim() || blocked.trim() === harmless.trim(),
    )
  )
    refuseAct("a pair needs two texts that differ");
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

export const back: ActHandler<"back"> = (state, { proposal: id }, { by }) => {
  const { name } = activeMember(state, by);
  const proposal = state.proposals.get(id) ?? refuseAct(`there is no proposal ${id}`);
  if (!isTrusted(state, by)) refuseAct(`${name} is not trusted, which requires ${state.charter.trust} karma`);
  if (proposal.isAdopted) refuseAct(`proposal ${id} is adopted already`);
  if (proposal.backers.has(by)) refuseAct(`${name} backs proposal ${id} already`);
  return () => {
    proposal.backers.add(by);
    adoptIfQuorate(state, proposal);
  };
};

/** Adopts the proposal if it has a quorum. Backers who are no longer trusted are removed first. */
function adoptIfQuorate(state: SocietyState, proposal: SocietyProposal): void {
  for (const id of proposal.backers) if (!isTrusted(state, id)) proposal.backers.delete(id);
  proposal.isAdopted = proposal.backers.size >= state.charter.quorum;
  if (!proposal.isAdopted) return;
  memberOf(state, proposal.by).openProposals--;
  for (const id of [...proposal.members, ...proposal.assets]) state.blocked.add(id);
}
