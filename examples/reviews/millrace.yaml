# yaml-language-server: $schema=../../millrace.schema.json
models:
  cheap: { model: gpt-6-luna, api: responses, reasoningEffort: none }
jobs:
  label:
    model: cheap
    system: You label the product reviews of an outdoor shop.
    prompt: "Review of {{product}}: {{text}}"
    output:
      type: object
      properties:
        sentiment: { type: string, enum: [positive, mixed, negative] }
        topic: { type: string, enum: [quality, fit, price, delivery] }
      required: [sentiment, topic]
