import { checkEbpf } from "../../warden/checkup.js";
import type { Finding } from "./doctor.js";

/** The observer is optional, so its absence fails nothing. */
export async function ebpfFinding(): Promise<Finding> {
  const error = await checkEbpf();
  return error
    ? { name: "ebpf", status: "off", detail: error.message, cure: error.hint }
    : {
        name: "ebpf",
        status: "ok",
        detail: "it saw a read in a sandbox; in force where the constitution sets record.reads",
      };
}
