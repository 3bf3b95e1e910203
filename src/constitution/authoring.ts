export { narrowest } from "./narrow.js";
export { nearMissesIn } from "./near-misses.js";
export { surveyProject } from "./propose.js";
export { jsonSchema } from "./schema.js";
export { writeStarter } from "./starter.js";
export { forgetPolicy, reviewPolicy } from "./trust.js";
