export { firmsLessons, packBy, study, teach } from "./academy.js";
export { accept } from "./acceptance.js";
export { offerFile } from "./asset-store.js";
export type { Act } from "./machine/acts.js";
export { budgetOf } from "./machine/firms.js";
export {
  type Asset,
  balanceOf,
  type Member,
  nameOf,
  STEWARD,
  type State,
  standingOf,
} from "./machine/state.js";
export {
  findMember,
  joinSociety,
  memberNamed,
  membershipPath,
  noteTerminations,
  postCosts,
  readMembership,
  signerOf,
} from "./membership.js";
export { hearNews } from "./news.js";
export { Replay, type Signer } from "./replay.js";
export { Society } from "./society.js";
