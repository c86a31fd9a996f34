#!/bin/sh
# The task of session.nomad.hcl, which embeds it. Nomad would expand a variable in braces.
tenant=$1

# A spec can name host files and commands, and only a ceiling keeps a payload from doing so.
if ! "$CARREL" tenant ls | grep -q "^$tenant .* yes\$"; then
    echo "carrel: tenant '$tenant' has no ceiling on this node; see carrel tenant create" >&2
    exit 125
fi

# The store's keys stay on the node, out of the job and of all that Nomad interpolates.
if [ -e "$CARREL_HOME/environment" ]; then
    set -a
    # shellcheck source=/dev/null
    . "$CARREL_HOME/environment"
    set +a
fi

set -- --tenant "$tenant" --spec "$NOMAD_TASK_DIR/spec.json" \
    --events "$NOMAD_ALLOC_DIR/events.jsonl"
# shellcheck disable=SC2154 # Nomad sets it.
if [ -n "$NOMAD_META_command" ]; then
    set -- "$@" -- sh -c "$NOMAD_META_command"
fi
exec "$CARREL" run "$@"
