import MiniSearch from 'minisearch';
import { stemmer } from 'stemmer';
import type { Passage } from './passages.js';

const MOST_QUERY_WORDS = 200;
/** Without these, every question would match every page, and a miss could not be told. */
const STOP_WORDS = new Set(
  `a about am an and any are as at be been but by can could did do does for from had has have how i if in into is it its
  me my of on or our please s should so t than that the their them then there these they this to us was we were what
  when where which who why will with would you your`.split(/\s+/),
);
/** Scripts that are written without spaces, and need a dictionary to find their words. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;
const segmenter = new Intl.Segmenter(undefined, { granularity: 'word' });

/** Ranks passages by BM25, best first. */
export function indexPassages(passages: Passage[]): (query: string) => Passage[] {
  const index = new MiniSearch({
    fields: ['path', 'title', 'heading', 'text'],
    tokenize: wordsOf,
    processTerm: (word) => (STOP_WORDS.has(word) ? null : stemmer(word)),
    searchOptions: {
      tokenize: (query) => [...new Set(wordsOf(query))].slice(0, MOST_QUERY_WORDS),
      boost: { heading: 1.5, path: 0.5 },
      // One slip in a long word is forgiven. In a short word or a number it makes another.
      fuzzy: (term) => (/^\D{7,}$/.test(term) ? 1 : false),
    },
  });
  index.addAll(passages.map((passage, id) => ({ id, ...passage })));
  return (query) => index.search(query).flatMap(({ id }) => passages[id] ?? []);
}

/** Nearest first, without those whose nearness is unknown. */
export const byNearness = (passages: Passage[], nearness: number[]): Passage[] =>
  passages
    .map((passage, index) => ({ passage, near: nearness[index] ?? Number.NaN }))
    .filter(({ near }) => !Number.isNaN(near))
    .sort((a, b) => b.near - a.near)
    .map(({ passage }) => passage);

/**
 * Reciprocal rank fusion: a first place counts 1/2, a second 1/3 and so on. With the usual 1/61, 1/62, passages that
 * are middling in both rankings would crowd out the one that only a part number, or only its meaning, finds.
 */
export function fused(rankings: Passage[][]): Passage[] {
  const scores = new Map<Passage, number>();
  for (const ranking of rankings)
    for (const [place, passage] of ranking.entries()) scores.set(passage, (scores.get(passage) ?? 0) + 1 / (place + 2));
  return [...scores].sort((a, b) => b[1] - a[1]).map(([passage]) => passage);
}

function wordsOf(text: string): string[] {
  const folded = text
    .toLowerCase()
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .normalize('NFC');
  return (folded.match(/[\p{L}\p{M}\p{N}]{1,100}/gu) ?? []).flatMap((run) =>
    UNSPACED.test(run) ? Array.from(segmenter.segment(run), ({ segment }) => segment) : run,
  );
}
