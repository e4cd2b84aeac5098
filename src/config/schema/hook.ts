import * as z from 'zod';
import { isVariableName } from '../secrets.js';
import { check, oneOrMany, section, text } from './parts.js';

const hmac = section({
  header: text,
  algorithm: z.enum(['sha1', 'sha256', 'sha512']).default('sha256'),
  encoding: z.enum(['hex', 'base64']).default('hex'),
  prefix: z.string().default(''),
});

export const hookSchema = section({
  secretEnv: text.superRefine(
    check((name) => (isVariableName(name) ? undefined : 'expected the name of a variable, not the secret itself.')),
  ),
  signature: z
    .union([z.enum(['standard', 'zendesk']), hmac], { error: 'standard, zendesk, or { header: … }' })
    .default('standard'),
  input: z.record(text, text).optional(),
  eventId: oneOrMany(text, 'a path').optional(),
  key: text.optional(),
});
