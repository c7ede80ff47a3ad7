# shellcheck shell=sh
# Reads a session id, waits for the end of its input, then kills that session until none of it is left.
# Only built-in commands are used, so it works when no more processes can be started.
trap '' HUP INT TERM
set -u
read -r session || exit 0
read -r _
kill -s KILL -- "-$session"
alive=yes
while [ "$alive" ]; do
    alive=
    for process in /proc/[0-9]*; do
        # A process chooses its name, which may hold line breaks and brackets. The fields come after it.
        stat=
        while read -r line; do stat=$line; done <"$process/stat"
        # shellcheck disable=SC2086 # split into state, parent, group, session and so on
        set -- ${stat##*) }
        [ "${4-}" = "$session" ] || continue
        kill -s KILL -- "-$3"
        # A zombie is dead, unless it has other threads.
        [ "$1" = Z ] && [ "${18}" -le 1 ] || alive=yes
    done
done
exit 0
