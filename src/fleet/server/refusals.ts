// The errors with which the overseer refuses a caller's certificate or join token.
import { LoricaError } from "../../base/errors.js";
import type { MemberName } from "./member-state.js";

export function callerRefused(message: string): LoricaError {
  return new LoricaError("FLEET_REFUSED", message, "ask an operator for a new token, and join with it");
}

export function spentTokenError(): LoricaError {
  return callerRefused("that join token has been used, or was withdrawn");
}

export function removedMemberError({ role, name }: MemberName): LoricaError {
  return callerRefused(`${role} ${name} was removed from the fleet`);
}

export function replacedKeyError({ role, name }: MemberName): LoricaError {
  return callerRefused(`that certificate of ${role} ${name} has been replaced by a later one`);
}
