import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { errorMessage, LoricaError } from "../../../base/errors.js";
import { print } from "../terminal/output.js";

export async function hash(file: string): Promise<void> {
  const digest = createHash("sha3-256");
  try {
    for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) digest.update(chunk);
  } catch (error) {
    throw new LoricaError("FILE_UNREADABLE", `cannot read ${file}: ${errorMessage(error)}`);
  }
  print(digest.digest("hex"));
}
