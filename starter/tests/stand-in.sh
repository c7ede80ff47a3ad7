#!/bin/sh
# Speaks for the model's process. Answers with its process id and $CARGO_MANIFEST_DIR, which cargo gives the tests.
busy=
while read -r order; do
    case $order in
    *crash*) exit 1 ;;
    *forever*) busy=1 && echo '{"Text":"la"}' ;;
    *Cancel*) [ "$busy" ] && busy='' && echo '{"Failed":"cancelled"}' ;;
    *)
        echo "{\"Text\":\"$$${CARGO_MANIFEST_DIR:-}\"}"
        echo '{"Done":{"read":1,"reused":0,"written":1,"cut_short":false}}'
        ;;
    esac
done
