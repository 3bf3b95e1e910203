// These packages can only be imported, never required, so the command's bundle reaches them through this module.
export { CarIndexedReader, CarWriter } from "@ipld/car";
export { CID, varint } from "multiformats";
