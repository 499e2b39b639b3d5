# The agent of a made-up shop's operations team. ${NAME} is filled in from the environment, or from .env.
model: bedrock_converse:${BEDROCK_MODEL_ID}
system_prompt: >-
  You help the operations team of Example Shop with its database, services, logs and config files.
  Restart services one at a time. Read a file before you change it.

mcp_servers:
  # It makes its own Postgres and its own folder of files, and reaches nothing else.
  shop: {command: countersign-mcp, args: [--sample, operations]}

guards:
  tool_calls_per_turn: 25                   # room for a rolling restart

personal_tokens: {days: 30}                 # `/countersign token` gives a member one for their own agent

# Tools that their caller runs, once they are approved.
caller_tools:
  deploy:                                   # as a CI job would ask
    description: Deploy a service
    schema: {type: object, properties: {service: {type: string}}, required: [service]}
