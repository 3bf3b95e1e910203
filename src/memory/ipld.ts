// These packages are ESM-only and cannot be loaded with `require`, so the CommonJS bundle of the CLI imports
// them through this module, which stays outside the bundle.
export { CarIndexedReader, CarWriter } from "@ipld/car";
export { CID, varint } from "multiformats";
