export { createLorica, type Lorica, type LoricaOptions } from "./lorica.js";
