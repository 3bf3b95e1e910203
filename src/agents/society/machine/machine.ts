// The state machine of a society. The state depends only on the acts and their order: nothing in this folder
// reads a clock, a file or a key.
import type { Act, ActOf } from "./acts.js";
import { commit, contract, feedback, firm, verdict } from "./firms.js";
import { back, propose } from "./governance.js";
import { bid, generation, publish, use } from "./market.js";
import { admit, condemn, pay, retire, spend } from "./membership.js";
import { type ActHandler, type ActOrigin, refuseAct, type SocietyState, STEWARD } from "./state.js";

const HANDLERS: { readonly [Type in Act["type"]]: ActHandler<Type> } = {
  found: ({ charter }) => refuseAct(`there is a society ${charter.name} already`),
  ...{ admit, pay, spend, retire, condemn },
  ...{ firm, contract, commit, verdict, feedback },
  ...{ publish, use, bid, generation },
  ...{ propose, back },
};

/** The state after the founding act, which is the only act that creates credits. */
export function initialState({ type: _, ...charter }: ActOf<"found">): SocietyState {
  return {
    charter,
    generation: 1,
    accounts: new Map([[STEWARD, charter.supply]]),
    members: new Map(),
    firms: new Map(),
    contracts: new Map(),
    assets: new Map(),
    open: { contracts: new Set(), auctions: new Set() },
    proposals: new Map(),
    blocked: new Set(),
  };
}

/** Throws if the act is not allowed. Otherwise returns a function that applies it to the state. */
export function checkAct(state: SocietyState, act: Act, origin: ActOrigin): () => void {
  return (HANDLERS[act.type] as ActHandler<Act["type"]>)(state, act, origin);
}
