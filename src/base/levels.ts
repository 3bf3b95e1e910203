export const LEVEL_NAMES = ["normal", "watch", "restrict", "isolate", "freeze", "terminate"] as const;

export function levelName(level: number): string {
  return `L${level} ${LEVEL_NAMES[level]}`;
}
