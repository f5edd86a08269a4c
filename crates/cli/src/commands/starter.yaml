version: 1
name: {name}
target:
{target}
stack: {stack}

# 30 days of history, for `inspan usage`. For alerts too, write {slack: {env: SLACK_WEBHOOK_URL}}.
monitoring: {}

# The private network, GPUs, CPUs and memory are detected; `inspan plan` shows what was found.
# `inspan schema` lists every setting.
