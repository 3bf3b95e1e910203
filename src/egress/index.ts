export { Egress, type NetworkEvent } from "./egress.js";
