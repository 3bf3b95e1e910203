export { REQUEST_BYTES_MIN } from "./load.js";
export { Members } from "./members.js";
export { runOverseer } from "./overseer.js";
export { rotateKeys } from "./rotation.js";
export { Secrets } from "./secrets.js";
