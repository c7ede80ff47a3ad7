//! Things in the mailboxes that are not items, or too many of them.

use std::fs;

use rockpool_testkit::{FAMILY, OWNER};

use super::puppet::Puppet;

pub fn links_pipes_and_oversized_files_are_set_aside_unread(backend: &'static str) {
    let puppet = Puppet::start(backend, &[]);
    puppet.turn();
    // A sound reply, so that the chat would show it if the host followed a link.
    let attempt = puppet.does(r#"echo "$attempt""#);
    let canary = format!(r#"{{"v":1,"attempt":"{attempt}","type":"reply","text":"canary","through":0}}"#);
    puppet.write("outside/canary", &canary);
    let outside = puppet.home().join("outside");
    puppet.does(&format!(
        r#"for box in messages requests; do
            ln -s {0}/canary "$ipc/$box/link"; ln -s {0} "$ipc/$box/folder-link"; mkfifo "$ipc/$box/pipe"
            truncate -s 1G "$ipc/$box/.sparse"; mv "$ipc/$box/.sparse" "$ipc/$box/sparse"
            put $box '"type":"reply","through":0,"text":"'"$(head -c 1100000 /dev/zero | tr '\0' x)"'"'
            put $box '"type":"reply","through":0,"text":"deep","x":'"$(printf '%99999s' | tr ' ' '[')$(printf '%99999s' | tr ' ' ']')"
            taken $box
        done"#,
        outside.display()
    ));

    assert_eq!(puppet.replies("Done."), ["Done."]);
    assert_eq!(fs::read_dir(puppet.home().join("data/rejected/family")).unwrap().count(), 12);
    assert_eq!(puppet.read("outside/canary").unwrap(), canary);
    puppet.is_stopped_for(r#"mkdir "$ipc/messages/folder""#, "cannot set a bad file aside");
}

pub fn swapped_folders_and_planted_links_redirect_nothing(backend: &'static str) {
    let puppet = Puppet::start(backend, &[]);
    puppet.write("outside/canary", "untouched");
    let outside = puppet.home().join("outside");
    let path = outside.display();

    // The host goes on using the folders that it made, and the next sandbox's start removes only the links.
    let swap = format!(
        r#"for box in input messages requests responses; do
            mkdir -p "$ipc/moved"; mv "$ipc/$box" "$ipc/moved/"; ln -s {path} "$ipc/$box"
        done
        ipc=$ipc/moved; call 1 chat_list '{{}}'; put messages '"type":"failed","error":"answered"'"#
    );
    puppet.is_stopped_for(&swap, "answered");
    // The name under which the host will write its first response.
    let plant =
        format!(r#"ln -s {path}/canary "$ipc/responses/.0000000000000000.json"; request 1 chat_list '{{}}'"#);
    puppet.is_stopped_for(&plant, "File exists");

    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(puppet.read("outside/canary").unwrap(), "untouched");
}

pub fn floods_end_only_the_flooders_sandbox(backend: &'static str) {
    let puppet = Puppet::start(backend, &[("groups.family.autonomy", "always_ask = ['send_message']")]);
    let floods = [
        (r#"for n in $(seq 30); do put messages '"type":"junk"'; done"#, "over 20 bad IPC files"),
        (r#"seq -f "$ipc/messages/.%g" 5000 | xargs touch"#, "more than 4096 files"),
        (r#"for n in $(seq 20); do request $n send_message '{"text":"x"}'; done"#, "over 16 requests open"),
        (
            r#"for n in $(seq 101); do
                for m in 0 1 2 3 4 5 6 7 8 9; do
                    printf '{"v":1,"attempt":"%s","id":"%s","type":"tool","name":"x","input":0}' $attempt $n$m > "$TMPDIR/item$m"
                done
                mv "$TMPDIR"/item? "$ipc/"; mv "$ipc"/item? "$ipc/requests/"
                until [ -f "$ipc/responses/$(printf %016d $((n * 10 - 1))).json" ]; do sleep 0.01; done
            done"#,
            "over 1000 requests",
        ),
        (
            r#"mkdir "$ipc/batch"
            for n in $(seq 2000); do echo '{"v":1,"attempt":"","type":"cancelled"}' > "$ipc/batch/$n"; done
            while :; do ln "$ipc"/batch/* "$ipc/messages/"; taken messages; done"#,
            "over 50000 items",
        ),
    ];
    for (script, cause) in floods {
        puppet.is_stopped_for(script, cause);
    }
    assert_eq!(fs::read_dir(puppet.home().join("data/rejected/family")).unwrap().count(), 20);
}

/// Removing a tree by recursion would run the daemon out of descriptors, or of stack.
pub fn a_very_deep_tree_is_cleared_away(backend: &'static str) {
    let puppet = Puppet::start(backend, &[]);
    // Fewer descriptors than levels.
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
        let limit = Rlimit { current: Some(200), ..getrlimit(Resource::Nofile) };
        prlimit(Pid::from_raw(puppet.pid().cast_signed()), Resource::Nofile, limit).unwrap();
    }
    let dig = r#"mkdir -p "$ipc/tree/$(printf 'd/%.0s' $(seq 300))"; chmod 0 "$ipc/tree"
        put messages '"type":"failed","error":"dug"'"#;
    puppet.is_stopped_for(dig, "dug");
    assert!(!puppet.home().join("data/ipc/family/tree").exists());
}

pub fn nothing_outside_can_be_read_or_changed(backend: &'static str) {
    let puppet = Puppet::start(backend, &[]);
    puppet.main_is_served();
    puppet.write("groups/main/diary.txt", "private");
    puppet.turn();
    let home = puppet.home().display();
    let output = puppet.does(&format!(
        r#"for path in puppet {home}/config.toml {home}/secrets {home}/data/rockpool.db {home}/data/ipc/main \
            {home}/groups/main/diary.txt "$ipc/../../main" ../groups ../main; do
            [ -e "$path" ] && echo "sees $path"
        done
        for path in own ../global/new ../global/stock-runner /rockpool/rockpool-runner /rockpool/new; do
            touch "$path" 2>/dev/null && echo "wrote $path"
        done
        grep -lsa '[c]anary-' /proc/[0-9]*/environ
        curl -s --max-time 5 --noproxy '*' {} >/dev/null; echo "curl $?""#,
        puppet.telegram.url()
    ));
    // 7 is a failure to connect.
    assert_eq!(output, "sees puppet\nwrote own\ncurl 7");
    puppet.replies("Done.");
    assert_eq!([FAMILY, OWNER].map(|chat| puppet.telegram.texts(chat)), [["Done."], ["OK"]]);
}
