export { Collector } from "./collector.js";
export { readSettings } from "./settings.js";
export { Telemetry } from "./telemetry.js";
