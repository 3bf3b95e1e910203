import { join } from "node:path";
import { PROJECT } from "./world.js";

/** Outside test data. It is read in place and never copied into the project. */
export const SHARED_DATA = join(PROJECT, "..", "shared", "data");

/** Where scripts/install-peers.sh puts the programs that Lorica is tested against. */
export const PEERS = join(PROJECT, ".peers");
export const PYTHON = join(PEERS, "python/bin/python");
export const CAPSULE = join(PEERS, "python/bin/capsule");
export const MODELS = join(PEERS, "models");
export const MODELS_PYTHON = join(MODELS, "python/bin/python");
