// Answers a customer's complaint, and may refund the order.
import { defineJob, defineTool } from 'millrace';
import { z } from 'zod';

const refund = defineTool({
  name: 'refund',
  description: 'Refund this order in full.',
  parameters: z.object({ order: z.string(), amount: z.number() }),
  bind: { order: '{{order}}', amount: '{{total}}' }, // from the row, so the model can choose neither
  sideEffects: true,
  approval: ({ amount }) => amount > 100,
  execute({ order, amount }, { idempotencyKey }) {
    console.log(`Call your payment service here: ${amount} for order ${order}, under the key ${idempotencyKey}.`);
    return { refunded: amount };
  },
});

export const complaint = defineJob({
  name: 'complaint',
  version: '1',
  input: z.object({ order: z.string(), total: z.number(), text: z.string() }),
  system: 'You answer complaints for an online shop. Refund an order only if it arrived damaged.',
  prompt: ({ text }) => text,
  model: 'cheap',
  pipeline: 'react',
  tools: [refund],
});
