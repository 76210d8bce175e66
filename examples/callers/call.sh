#!/bin/sh
# Runs its arguments as a job: sh call.sh COMMAND [ARG]...
# The output is relayed as it comes, and jq reads the result, which takes fd 3.

exec 4>&1
result=$(supervisor --quiet --result-fd 3 --wall 30s --output 64k -- "$@" 3>&1 >&4)
status=$?

printf '%s\n' "$result" | jq -r 'select(.outcome != "exited") | "\(.outcome): \(.message)"' >&2
exit "$status"
