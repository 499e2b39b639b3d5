# The policy before and after the upgrade. A refund's order chooses its gate. Every person here is made up.
version: 1
approval_channel: "#approvals"
admins: [platform]
defaults: {timeout_hours: 8}
roles:
  platform: [U0PLATFORM1]
  cs_lead: [mina@example.com]
  finance: [felix@example.com, dana@example.com]
  senior: [sora@example.com]
  team_lead: [theo@example.com]
  sre: [U0OMAR]
  head: [hana@example.com]
allow: ["get_*"]
channels: ["#support"]

tools:
  issue_refund:
    title: "Refund {amount:,} KRW on order {order_id}"
    facts:
      order: {tool: get_order, args: {order_id: order_id}}
      left: {expr: order.total - order.refunded}
    show: [left]
    pin: [left]
    locked: [order_id]
    totals: {week: {per: order.customer_email, hours: 168}}
  request_business_trip:
    facts:
      employee: {tool: get_employee, args: {email: requester.email}}
  approve_business_trip: {idempotent: false, timeout_seconds: 1}
  assign_asset:
    autonomy: {mode: shadow}
  close_ticket:
    autonomy:
      mode: autonomous
      sample_review_rate: 1
      weights: {llm_self_assessment: 0, retrieval_relevance: 1, historical_accuracy: 0, input_clarity: 0}
  deploy: {secret: [key], timeout_seconds: 1800}

gates:
  - {name: usual, tools: [issue_refund], gate_type: mandatory, condition: amount > 50000, approvers: [cs_lead],
     decisions: [approve, edit, reject, respond], escalation_on_timeout: team_lead}
  - {name: window, tools: [issue_refund], gate_type: deny, condition: order.days_since_delivery > 30,
     message: Refunds close 30 days after delivery.}
  - {name: quorum, tools: [issue_refund], gate_type: mandatory, condition: "order_id in ['C003', 'C005']",
     replaces: [usual], approvers: [finance], approvals_required: 2}
  - {name: later, tools: [issue_refund], gate_type: mandatory, condition: "order_id in ['C006', 'C007']",
     after: [usual], approvers: [finance], channel: "#finance-approvals"}
  - {name: urgent, tools: [issue_refund], gate_type: mandatory, condition: order_id == 'C008',
     replaces: [usual], approvers: [cs_lead], timeout_hours: 1, escalation_policy: on_call}
  - {name: brief, tools: [issue_refund], gate_type: mandatory, condition: order_id == 'C009',
     replaces: [usual], approvers: [cs_lead], expire_hours: 0.5}
  - {name: heads, tools: [issue_refund], gate_type: mandatory, condition: order_id == 'C010',
     replaces: [usual], approvers: [head]}
  - {name: trip, tools: [request_business_trip], gate_type: mandatory, approvers_from: employee.manager_email,
     channel: dm}
  - {name: sign_off, tools: [approve_business_trip], gate_type: mandatory, approvers: [cs_lead]}
  - {name: assets, tools: [assign_asset], gate_type: conditional, approvers: [cs_lead]}
  - {name: tickets, tools: [close_ticket], gate_type: conditional, approvers: [cs_lead]}
  - {name: deploys, tools: [deploy, Bash], gate_type: mandatory, approvers: [cs_lead]}
  - {name: repeats, tools: [issue_refund], gate_type: mandatory, condition: order_id == 'C101', approvers: [cs_lead],
     grant: {minutes: 30, calls: 2, same: [order_id]}}
  - {name: emergency, tools: [issue_refund], gate_type: mandatory, condition: order_id == 'C102',
     approvers: [cs_lead], break_glass: {by: [sre], review_by: [team_lead], within_hours: 1.5}}
  - {name: weekly, tools: [issue_refund], gate_type: mandatory, approvers: [finance],
     condition: "order_id in ['C103', 'C104'] and week.amount > 100000"}
  - {name: daily, tools: [issue_refund], gate_type: mandatory, approvers: [finance],
     condition: order_id == 'C105' and last_24h.amount > 100000 and last_24h.count > 2}
  - {name: noted, tools: [issue_refund], gate_type: advisory, condition: order_id == 'C106'}

escalation_policies:
  on_call:
    levels:
      - {level: 1, target: senior, sla_minutes: 600, notification_channels: [slack, email, pagerduty]}
