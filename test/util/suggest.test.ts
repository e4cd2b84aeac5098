import { expect, test } from 'vitest';
import { suggest } from '../../src/util/suggest.js';

test('a list of names stays bounded, however many or long they are', () => {
  const names = Array.from({ length: 500 }, (_, index) => `${index}${'x'.repeat(2000)}`);
  expect(suggest('text', names)).toMatch(/^Choose from: (\d+x{77,78}…, ){100}and 400 more\.$/);
});
