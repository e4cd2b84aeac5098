# yaml-language-server: $schema=../../millrace.schema.json
# Answers a help desk's messages unattended: reads the order, refunds it where the policies say so, posts a reply and
# marks the ticket. help-desk.mjs stands in for the help desk, and docs/guides/help-desk.md goes through a day of it.

models:
  cheap: { model: gpt-6-luna, api: responses, reasoningEffort: low }

tools:
  policies: { type: docs, folder: kb, description: The shop's policies. }

  lookup:
    type: http
    description: Look up an order.
    url: http://127.0.0.1:8090/orders/{{order}}
    parameters:
      type: object
      properties: { order: { type: string } }
      required: [order]

  refund:
    type: http
    description: Refund this ticket's order in full.
    method: POST
    url: http://127.0.0.1:8090/orders/{{order}}/refunds
    parameters:
      type: object
      properties: { order: { type: string }, amount: { type: number } }
      required: [order, amount]
    bind: { order: "{{order}}", amount: "{{total}}" } # from the help desk, so a message's text can choose neither
    idempotent: true # the help desk honours Idempotency-Key, so a call that a crash cut off is simply made again
    idempotencyKey: "refund:{{order}}" # once for an order, however many messages ask
    approval: { when: { argument: amount, above: 100 } }
    limit: { argument: amount, perDay: 250, by: "{{customer}}" } # beyond it, a person decides

  post_reply:
    type: http
    description: Send a reply to the customer.
    method: POST
    url: http://127.0.0.1:8090/tickets/{{ticket}}/replies
    parameters:
      type: object
      properties: { ticket: { type: string }, message: { type: string }, text: { type: string } }
      required: [ticket, message, text]
    idempotent: true

  set_status:
    type: http
    description: Mark a ticket as solved, or as open for a person.
    method: PUT
    url: http://127.0.0.1:8090/tickets/{{ticket}}/status
    parameters:
      type: object
      properties: { ticket: { type: string }, status: { type: string } }
      required: [ticket, status]
    idempotent: true

jobs:
  desk:
    hook: # POST /v1/hooks/desk
      secretEnv: DESK_SECRET
      signature: { header: X-Desk-Signature }
      eventId: message # a message that is delivered twice is one task
      key: ticket # for `find --key` and `erase --key`
    thread: { by: "{{ticket}}", onNew: replace, waitSeconds: 2 }
    redact: { hide: [email, phone, iban], drop: [card] }
    tags: { customer: "{{customer}}" }

    model: cheap
    system: >-
      You answer support tickets for an online shop. Check the policies before you act, and refund only what they allow.
      Tell the customer only what the tools confirmed. If you cannot settle a ticket, leave it open for a person.
    stages:
      - { name: order, tool: lookup, arguments: { order: "{{order}}" } }
      - name: draft
        pipeline: react
        tools: [policies, refund]
        prompt: |
          The order: {{stages.order}}
          {% for earlier in thread %}
          Customer: {{ earlier.input.text }}
          Us: {{ earlier.output.reply | default: "(no reply)" }}
          {% endfor %}
          Answer the latest message: {{text}}
      - name: post
        tool: post_reply
        arguments: { ticket: "{{ticket}}", message: "{{message}}", text: "{{stages.draft.reply}}" }
      - { name: mark, tool: set_status, arguments: { ticket: "{{ticket}}", status: "{{stages.draft.status}}" } }
    answer: draft
    output:
      type: object
      properties:
        reply: { type: string, description: What to send to the customer. }
        status: { type: string, enum: [solved, open] }
      required: [reply, status]
