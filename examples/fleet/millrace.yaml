# yaml-language-server: $schema=../../millrace.schema.json
# Sorts the tickets that tickets.mjs makes up. docs/guides/fleet.md runs it on several workers.

models:
  cheap: { model: gpt-6-luna, api: responses, reasoningEffort: none, rpm: 1500 } # for all workers together

jobs:
  triage:
    system: You sort support tickets for an online shop.
    prompt: "{{text}}"
    model: cheap
    output:
      type: object
      properties:
        category: { type: string, enum: [delivery, returns, billing, other] }
      required: [category]
