import { WorkBudget } from "../limits.js";
import { RegularLanguage } from "./language.js";
import { compilePatternLanguage } from "./pattern.js";

/**
 * A `format` as two languages, because validators disagree about edge cases. Every validator accepts the
 * strings in `strict`, and none accepts a string outside `lenient`, which is used when the format is negated.
 */
interface StringFormat {
  readonly strict: RegularLanguage;
  readonly lenient: RegularLanguage;
  readonly lengthMax: number;
}

const HEX = "[0-9A-Fa-f]";
const LEAP_YEAR = String.raw`(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)`;
const DAY = String.raw`((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`;
const DATE = String.raw`(?!0000)(\d{4}-${DAY}|${LEAP_YEAR}-02-29)`;
const MINUTE = String.raw`([01]\d|2[0-3]):[0-5]\d`;
const FRACTION = String.raw`(\.\d{1,12})?`;
const CLOCK = String.raw`${MINUTE}:[0-5]\d${FRACTION}`;
const ZONE = `([Zz]|[+-]${MINUTE})`;
const TIME = `(${CLOCK}${ZONE}|23:59:60${FRACTION}[Zz])`;
const HOURS = String.raw`T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)`;
const DURATION = String.raw`P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)(${HOURS})?|${HOURS}|\d+W)`;

const OCTET = String.raw`(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const IPV4 = String.raw`${OCTET}(\.${OCTET}){3}`;
const GROUP = `${HEX}{1,4}`;
const IPV6 = `(${[
  `(${GROUP}:){6}(${GROUP}:${GROUP}|${IPV4})`,
  ...Array.from({ length: 8 }, (_, before) => {
    const groupsLeft = 7 - before;
    const tails = [
      groupsLeft > 0 && `(${GROUP}:){0,${groupsLeft - 1}}${GROUP}`,
      groupsLeft > 1 && `(${GROUP}:){0,${groupsLeft - 2}}${IPV4}`,
    ];
    return `${before > 0 ? `(${GROUP}:){${before}}` : ":"}:(${tails.filter(Boolean).join("|")})?`;
  }),
].join("|")})`;
const LABEL = "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?";
const HOSTNAME = String.raw`${LABEL}(\.${LABEL})*`;
/**
 * Two hyphens after two characters mark Punycode, which no automaton can check, so such labels are excluded.
 */
const IDN_HOSTNAME = String.raw`(?!(.*\.)?[^.]{2}--)${HOSTNAME}`;
const ATOM = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+";
const EMAIL = String.raw`(?=[^@]{1,64}@)${ATOM}(\.${ATOM})*@${LABEL}(\.${LABEL})+`;

/** Matches a character that RFC 3986 allows in every part of a URI, or one of `more`. */
const uriCharacter = (more: string): string => String.raw`([\w.~!$&'()*+,;=${more}-]|%${HEX}{2})`;
const SCHEME = "[A-Za-z][A-Za-z0-9+.-]*:";
/**
 * The characters that RFC 3987 adds in the Basic Multilingual Plane, except spaces and bidirectional marks.
 */
const INTERNATIONAL = String.raw`\u00a1-\u167f\u1681-\u1fff\u2010-\u2027\u3001-\ud7ff`;

function uriSyntax(letters: string): { query: string; absolute: string; reference: string } {
  const character = (more: string): string => uriCharacter(letters + more);
  const path = `(/${character(":@/")}*)?`;
  const authority = String.raw`//(${character(":")}*@)?(\[${IPV6}\]|${character("")}*)(:\d*)?`;
  const rooted = `${authority}${path}|/(${character(":@")}+${path})?`;
  const query = String.raw`(\?${character(":@/?")}*)?(#${character(":@/?")}*)?`;
  const absolute = `${SCHEME}(${rooted}|${character(":@")}+${path})${query}`;
  return { query, absolute, reference: `${absolute}|(${rooted}|${character("@")}+${path})?${query}` };
}

const [URI, IRI] = [uriSyntax(""), uriSyntax(INTERNATIONAL)];
const WEB_URL = String.raw`(https?|ftp)://([A-Za-z0-9]+(-[A-Za-z0-9]+)*\.)+[A-Za-z]{2,}(:\d{2,5})?(/${uriCharacter(":@/")}*${URI.query})?`;
const VARIABLE = String.raw`(\w|%${HEX}{2})+(:[1-9]\d{0,3}|\*)?`;
const TEMPLATE = String.raw`([\w!#$&()*+,./:;=?@\[\]~-]|%${HEX}{2}|\{[+#./;?&]?${VARIABLE}(,${VARIABLE})*\})*`;
const POINTER = "(/([^~/]|~[01])*)*";

const PLAIN_ATOM = String.raw`[^\\^$*+?()[\]{}|]|\\[dDsSwWnrt\\^$.*+?()[\]{}|/]|\[\^?(a-[fz]|A-[FZ]|[01]-9|[\w .:/@+*?!#$%=,]|\\[dsw.-])+-?\]`;
const COUNT = String.raw`\{(\d{1,3},?|[01],[1-9]|2,[2-9]|3,[3-9]|4,[4-9]|\d,[1-9]\d\d?)\}`;
const branches = (atom: string): string => String.raw`([|^$]|\\b|(${atom})([*+?]\??|${COUNT})?)*`;
const EXPRESSION = branches(String.raw`${PLAIN_ATOM}|\((\?:)?${branches(PLAIN_ATOM)}\)`);

const ANY_DATE = String.raw`\d{4}-\d\d-\d\d`;
const ANY_TIME = String.raw`\d\d:\d\d:\d\d[^]*`;
const ANY_EMAIL = "[^]*@[^]*";
const ANY_URI = `${SCHEME}[^ ]*`;

const SOURCES = new Map<string, [strict: string, lenient?: string, lengthMax?: number]>([
  ["date", [DATE, ANY_DATE]],
  ["time", [TIME, ANY_TIME]],
  ["date-time", [`${DATE}[Tt]${TIME}`, String.raw`${ANY_DATE}[Tt\s]${ANY_TIME}`]],
  ["iso-time", [`${CLOCK}${ZONE}?`, ANY_TIME]],
  ["iso-date-time", [`${DATE}[Tt ]${CLOCK}${ZONE}?`, String.raw`${ANY_DATE}[Tt\s]${ANY_TIME}`]],
  ["duration", [DURATION, "[+-]?[Pp][^]*"]],
  ["email", [EMAIL, ANY_EMAIL]],
  ["idn-email", [EMAIL, ANY_EMAIL]],
  ["hostname", [HOSTNAME, String.raw`[\w.-]+`, 253]],
  ["idn-hostname", [IDN_HOSTNAME, "[^ :/@]+", 253]],
  ["ipv4", [IPV4, String.raw`\d+(\.\d+){3}`]],
  ["ipv6", [IPV6, `${HEX}*:${HEX}*:[^ ]*`]],
  ["uri", [URI.absolute, ANY_URI]],
  ["iri", [IRI.absolute, ANY_URI]],
  ["url", [WEB_URL, ANY_URI]],
  ["uri-reference", [URI.reference]],
  ["iri-reference", [IRI.reference]],
  ["uri-template", [TEMPLATE]],
  ["uuid", [`${HEX}{8}(-${HEX}{4}){3}-${HEX}{12}`, "([A-Za-z]{3}:[A-Za-z]{4}:)?[0-9A-Fa-f-]{32,}"]],
  ["json-pointer", [POINTER, POINTER]],
  ["json-pointer-uri-fragment", [String.raw`#(/([\w.!$&'()*+,;:=@-]|%${HEX}{2}|~[01])*)*`, "#[^]*"]],
  ["relative-json-pointer", [String.raw`(0|[1-9]\d*)(#|${POINTER})`, String.raw`\d[^]*`]],
  ["regex", [EXPRESSION]],
  ["byte", ["([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"]],
]);

const formats = new Map<string, StringFormat>();

export const FORMAT_NAMES: readonly string[] = [...SOURCES.keys()];

/** Returns undefined for an unknown format name, which validators also treat as a mere annotation. */
export function getStringFormat(name: string): StringFormat | undefined {
  const source = SOURCES.get(name);
  if (source && !formats.has(name)) {
    const [strict, lenient, lengthMax = Infinity] = source;
    const whole = (pattern: string): RegularLanguage =>
      compilePatternLanguage(`^(${pattern})$`, new WorkBudget());
    formats.set(name, {
      strict: whole(strict),
      lenient: lenient ? whole(lenient) : RegularLanguage.EVERYTHING,
      lengthMax,
    });
  }
  return formats.get(name);
}
