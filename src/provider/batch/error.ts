import type { CallFailure } from '../../core/call.js';

/**
 * A call to the Files or Batch endpoints failed. With `failure.possiblyBilled` no verdict came back, so the call may
 * have taken effect. The code `not_found` means that the provider does not know the batch or the file.
 */
export class BatchApiError extends Error {
  override readonly name = 'BatchApiError';

  constructor(readonly failure: CallFailure) {
    super(failure.message);
  }
}
