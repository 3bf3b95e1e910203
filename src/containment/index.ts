export { Declarations, type Effects } from "./declarations.js";
export { Destruction } from "./destruction.js";
export { type Peaks, type RateKind, Rates } from "./rates.js";
export {
  afterFinding,
  afterOrder,
  afterTime,
  type Finding,
  type FindingKind,
  isRepeatable,
  type Level,
  NORMAL,
  nextChangeMs,
  type Standing,
  type Terms,
} from "./standing.js";
export { Tally } from "./tally.js";
