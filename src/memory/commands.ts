// What an owner does with a vault beyond adding, finding and forgetting.
export { importAegis } from "./aegis/import.js";
export { mendBackup } from "./carry/backup-file.js";
export { startBackup } from "./carry/backup-header.js";
export { carOf, continuesCar, openCar } from "./carry/car.js";
export { replicaName, replicaOf } from "./carry/replica.js";
export { addReplicas, deliver, dropReplicas } from "./carry/replication.js";
export { restore } from "./carry/restore.js";
export { parseCard, personaOf } from "./custody/card.js";
export { changeCustody, recover } from "./custody/changes.js";
export { checkDocument, prove } from "./profile/documents.js";
export { parseClaim } from "./profile/profile.js";
export { Profiles, unknownProfile, versionOf } from "./profile/profiles.js";
export { addGrant, readGrants } from "./share/grants.js";
export { makeTokens, openToken } from "./share/tokens.js";
