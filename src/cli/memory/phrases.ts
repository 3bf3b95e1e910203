import { grouped } from "../output.js";

export function memories(amount: number): string {
  return `${grouped(amount)} ${amount === 1 ? "memory" : "memories"}`;
}
