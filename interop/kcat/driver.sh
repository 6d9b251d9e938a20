#!/usr/bin/env bash
# Drives kcat. The contract is in ../README.md.
set -euo pipefail

command=$1 bootstrap=$2 topic=$3
case $command in
  produce)
    headers=()
    for header in "${@:5}"; do headers+=(-H "$header"); done
    exec kcat -P -b "$bootstrap" -t "$topic" -X "compression.codec=$4" -K '\t' "${headers[@]}"
    ;;
  consume)
    # kcat commits what it has printed when it closes.
    exec kcat -b "$bootstrap" -G "$4" -c "$5" -X auto.offset.reset=earliest -u \
      -f 'record\t%p\t%o\t%k\t%s\t%h\n' "$topic"
    ;;
  *)
    echo "cannot run $command: interop/README.md lists the commands" >&2
    exit 2
    ;;
esac
