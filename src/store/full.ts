import { UsageError } from '../core/errors.js';

/** The store has no room for more tasks. The same ones can be added once it has. */
export class StoreFull extends UsageError {}
