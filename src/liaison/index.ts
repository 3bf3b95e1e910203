export { runLiaison } from "./liaison.js";
export { hearOrders, type Synced, syncAgents } from "./sync.js";
