#!/usr/bin/env bash
# Drives kcat. The contract is in ../README.md.
set -euo pipefail

command=$1 bootstrap=$2 topic=$3

login=()
if [[ -n ${LOGIN_PROTOCOL-} ]]; then
  login=(-X "security.protocol=$LOGIN_PROTOCOL" -X "ssl.ca.location=$LOGIN_AUTHORITY")
  if [[ -n $LOGIN_KEY ]]; then
    login+=(-X "ssl.key.location=$LOGIN_KEY" -X "ssl.certificate.location=$LOGIN_KEY")
  elif [[ $LOGIN_MECHANISM == OAUTHBEARER ]]; then
    # Debian's build can show no token but one that it makes itself, unsigned.
    login+=(-X sasl.mechanism=OAUTHBEARER -X enable.sasl.oauthbearer.unsecure.jwt=true
      -X "sasl.oauthbearer.config=principal=$LOGIN_USER")
  else
    login+=(-X "sasl.mechanism=$LOGIN_MECHANISM" -X "sasl.username=$LOGIN_USER" -X "sasl.password=$LOGIN_SECRET")
  fi
fi

case $command in
  produce)
    headers=()
    for header in "${@:5}"; do headers+=(-H "$header"); done
    exec kcat "${login[@]}" -P -b "$bootstrap" -t "$topic" -X "compression.codec=$4" -K '\t' "${headers[@]}"
    ;;
  consume)
    # kcat commits what it has printed when it closes.
    exec kcat "${login[@]}" -b "$bootstrap" -G "$4" -c "$5" -X auto.offset.reset=earliest -u \
      -f 'record\t%p\t%o\t%k\t%s\t%h\n' "$topic"
    ;;
  *)
    echo "cannot run $command: interop/README.md lists the commands" >&2
    exit 2
    ;;
esac
