export { Members } from "./members.js";
export { runOverseer } from "./overseer.js";
export { Secrets } from "./secrets.js";
export { openDatabase } from "./tables.js";
