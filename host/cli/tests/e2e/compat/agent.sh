#!/bin/sh
# An agent that knows version 1 of the protocol and no more. It notes each item that it reads in items.jsonl.
set -eu
ipc=$ROCKPOOL_WORKSPACE/ipc
count=1000000

post() {
    count=$((count + 1))
    printf '{"v":1,"attempt":"%s",%s}' "$attempt" "$2" >"$ipc/$1/.new"
    chmod 644 "$ipc/$1/.new"
    mv "$ipc/$1/.new" "$ipc/$1/$count.json"
}

take() {
    box=$1
    while set -- "$ipc/$box"/* && [ ! -e "$1" ]; do sleep 0.05; done
    item=$(cat "$1")
    rm "$1"
    printf '%s\n' "$item" >>items.jsonl
}

# The last such string, number or boolean in the item.
field() {
    printf '%s\n' "$item" | sed -En "s/.*\"$1\":\"?([a-zA-Z0-9_-]+).*/\1/p"
}

request() {
    post requests "\"id\":\"$count\",$1"
    take responses
    answers="$answers $(field ok)"
}

while take input; do
    attempt=$(field attempt)
    case $item in
        *'"type":"turn"'*)
            through=$(field seq) answers=
            post messages '"type":"draft","text":"Looking.","first":true'
            request '"type":"tool","name":"send_message","input":{"text":"On it."}'
            request '"type":"check","name":"shell","input":{"command":"true"}'
            post messages '"type":"activity","tool":"shell","detail":"true"'
            request '"type":"report","name":"shell","input":{"command":"true"},"ok":true,"result":""'
            post messages "\"type\":\"reply\",\"text\":\"Frozen:$answers\",\"through\":$through"
            ;;
        *'"type":"run"'*)
            post messages '"type":"activity","tool":"shell","detail":""'
            post messages '"type":"result","ok":true,"content":"frozen result"'
            ;;
    esac
done
