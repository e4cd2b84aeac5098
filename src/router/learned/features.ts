import { excerpt } from '../../util/text.js';

export const MOST_CHARACTERS = 900;
const TOKENS_KEPT = { first: 140, last: 70 };
/** Pieces outnumber words ten to one, and matter most where a text has few words. */
const MOST_PIECES = 350;
const PIECE_LENGTHS = [3, 4];
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
/** A number, a word or one other character. In scripts without spaces, each character counts as a word. */
const TOKEN = new RegExp(String.raw`\d+|(?:[a-z]|(?![${UNSPACED}])[\p{L}\p{M}]){1,30}|\S`, 'gu');

/** A text's distinct features: `word`, `word pair`, `length=N` and, with `pieces`, `~wor` for parts of words. */
export function featuresOf(text: string, pieces: boolean): Set<string> {
  const features = new Set([`length=${Math.round(2 * Math.log2(text.length + 1))}`]);
  let previous = '^';
  for (const token of tokensOf(text)) {
    // A number is often an id, whose digits and neighbours would only be noise.
    const word = isNumber(token) ? '#' : token;
    if (pieces && word.length > 1 && features.size < MOST_PIECES) addPieces(features, word);
    features.add(token).add(`${previous} ${word}`);
    previous = word;
  }
  return features;
}

/** What each feature counts for, so that long texts do not get extreme scores. */
export const featureValue = (featureCount: number): number => 1 / Math.sqrt(featureCount);

function tokensOf(text: string): string[] {
  const tokens = excerpt(text, MOST_CHARACTERS).toLowerCase().match(TOKEN) ?? [];
  const { first, last } = TOKENS_KEPT;
  return tokens.length > first + last ? [...tokens.slice(0, first), ...tokens.slice(-last)] : tokens;
}

function isNumber(token: string): boolean {
  const code = token.charCodeAt(0);
  return code >= 48 && code <= 57;
}

function addPieces(features: Set<string>, word: string): void {
  const padded = `<${word}>`;
  for (const length of PIECE_LENGTHS) {
    for (let start = 0; start + length <= padded.length; start++) {
      features.add(`~${padded.slice(start, start + length)}`);
    }
  }
}
