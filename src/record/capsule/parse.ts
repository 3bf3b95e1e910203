import { LoricaError } from "../../base/errors.js";
import { float, type Json, type JsonObject, setMember, Verbatim } from "./canonical.js";

const DEPTH_MAX = 512;
const NUMBER = /-?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;
const WORDS = [
  ["true", true],
  ["false", false],
  ["null", null],
] as const;

/**
 * Reads JSON without losing what the hash depends on: `JSON.parse` cannot tell `1.0` from `1`, rounds large
 * integers, and lets a repeated key hide a value. Throws `JSON_SYNTAX` for text that is not JSON, and
 * `JSON_INVALID` for JSON that has no canonical form.
 */
export function parseJson(text: string): Json {
  return new Reader(text).document();
}

class Reader {
  private at = 0;

  constructor(private readonly text: string) {}

  document(): Json {
    const value = this.value(1);
    if (this.peek() !== undefined) throw this.expected("nothing more");
    return value;
  }

  private value(depth: number): Json {
    const first = this.peek();
    if (first === '"') return this.string();
    if (first === "{" || first === "[") {
      if (depth > DEPTH_MAX) throw invalid(`it is nested more than ${DEPTH_MAX} deep`);
      this.at++;
      return first === "{" ? this.object(depth) : this.array(depth);
    }
    for (const [word, value] of WORDS) {
      if (first === word[0] && this.text.startsWith(word, this.at)) {
        this.at += word.length;
        return value;
      }
    }
    return this.number();
  }

  private object(depth: number): JsonObject {
    const object: JsonObject = {};
    if (this.take("}")) return object;
    do {
      if (this.peek() !== '"') throw this.expected("a key");
      const key = this.string();
      if (Object.hasOwn(object, key)) throw invalid(`duplicate key ${JSON.stringify(key.slice(0, 80))}`);
      if (!this.take(":")) throw this.expected("a colon");
      setMember(object, key, this.value(depth + 1));
    } while (this.take(","));
    if (!this.take("}")) throw this.expected("a comma or }");
    return object;
  }

  private array(depth: number): Json[] {
    const array: Json[] = [];
    if (this.take("]")) return array;
    do array.push(this.value(depth + 1));
    while (this.take(","));
    if (!this.take("]")) throw this.expected("a comma or ]");
    return array;
  }

  private string(): string {
    const { text } = this;
    let end = this.at + 1;
    let escaped = false;
    for (let code = text.charCodeAt(end); code !== 0x22; code = text.charCodeAt(++end)) {
      if (code === 0x5c) {
        escaped = true;
        end++;
      } else if (!(code >= 0x20)) {
        throw this.expected("a string that ends and has no raw control character");
      }
    }
    const value = escaped ? this.decodeEscapes(text.slice(this.at, end + 1)) : text.slice(this.at + 1, end);
    if (!value.isWellFormed()) throw invalid("a string holds a lone surrogate");
    this.at = end + 1;
    return value;
  }

  private decodeEscapes(token: string): string {
    try {
      return JSON.parse(token);
    } catch {
      throw this.expected("a string with valid escapes");
    }
  }

  private number(): Json {
    NUMBER.lastIndex = this.at;
    const match = NUMBER.exec(this.text);
    if (!match) throw this.expected("a value");
    const [token, fraction, exponent] = match;
    this.at += token.length;
    const value = Number(token);
    if (!fraction && !exponent) {
      return Number.isSafeInteger(value) ? value || 0 : new Verbatim(token); // Integers have no negative zero.
    }
    if (!Number.isFinite(value)) throw invalid(`${token.slice(0, 40)} is too large for a float`);
    return float(value);
  }

  /** The next character that is not white space. */
  private peek(): string | undefined {
    let next = this.text[this.at];
    while (next === " " || next === "\n" || next === "\r" || next === "\t") next = this.text[++this.at];
    return next;
  }

  private take(character: string): boolean {
    if (this.peek() !== character) return false;
    this.at++;
    return true;
  }

  private expected(what: string): LoricaError {
    const found = this.at < this.text.length ? `'${this.text.slice(this.at, this.at + 24)}'` : "the end";
    return new LoricaError("JSON_SYNTAX", `expected ${what}, found ${found}`);
  }
}

function invalid(reason: string): LoricaError {
  return new LoricaError("JSON_INVALID", reason);
}
