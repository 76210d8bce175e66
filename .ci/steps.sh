# shellcheck shell=bash
# What .ci/run and .ci/release-check share. They source it in the repository's top folder.

tools=${CURFEW_TOOLS:-$PWD/target/tools}
export CURFEW_GUESTS=$tools/guests CURFEW_SLOW_TESTS=1
PATH=$PATH:$tools/bin
# Nothing is built twice here, and no debugger runs.
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0

steps=()
failures=0

# Runs a command and notes its time. A failure is counted, and the later steps still run.
# Usage: step NAME COMMAND...
step() {
    local start=$SECONDS verdict=ok
    echo "=== $1"
    "${@:2}" || verdict=FAILED failures=$((failures + 1))
    steps+=("$(printf '%-14s %5d s  %s' "$1" $((SECONDS - start)) $verdict)")
    echo "=== ${steps[-1]}"
}

# Prints each step's time, and exits.
finish() {
    printf '%s\n' '' "${steps[@]}"
    printf '%-14s %5d s\n' total $SECONDS
    exit $((failures > 0))
}
