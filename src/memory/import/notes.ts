import type { Message } from "../model.js";

/** About what an embedding model reads. Longer passages are cut between paragraphs, or else lines. */
const PASSAGE_CHARACTERS = 1000;

/** A note's passages, which together hold every line of it. A heading starts a new one. */
export function parseNote(text: string, time: Date | string): Message[] {
  const passages: string[] = [];
  let passage = "";
  let hasBody = false;
  let fence = "";
  for (const line of text.split("\n")) {
    const isHeading = !fence && /^#{1,6}\s/.test(line);
    const isBreak = !fence && line.trim() === "" && passage.length > PASSAGE_CHARACTERS / 2;
    if (hasBody && (isHeading || isBreak || passage.length > PASSAGE_CHARACTERS * (fence ? 4 : 1))) {
      passages.push(passage);
      [passage, hasBody] = ["", false];
    }
    passage += `${line}\n`;
    hasBody ||= !isHeading && line.trim() !== "";
    const marks = /^ {0,3}(`{3,}|~{3,})/.exec(line)?.[1];
    if (marks && !fence) fence = marks;
    else if (marks?.startsWith(fence)) fence = "";
  }
  return [...passages, passage]
    .filter((each) => each.trim() !== "")
    .map((each) => ({ role: "note", time, content: each.replace(/^\s*\n/, "").trimEnd() }));
}

/** The day in a note's front matter or in its name, as a daily note has it. */
export function dayOfNote(text: string, name: string): string | undefined {
  const frontMatter = /^\s*--- *\n(.{0,4000}?)\n---/s.exec(text)?.[1] ?? "";
  const day = /^date: *["']?(\d{4}-\d\d-\d\d)/m.exec(frontMatter)?.[1] ?? /\d{4}-\d\d-\d\d/.exec(name)?.[0];
  return day && new Date(day).toJSON()?.startsWith(day) ? day : undefined;
}
