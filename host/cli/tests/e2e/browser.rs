//! The browser, with this machine's Chromium. It may reach only a server of the test's own, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use rockpool_testkit::{FAMILY, OWNER, Reply, Settings, World};
use serde_json::{Value, json};

use crate::{ROCKPOOL, ask};

const FORM: &str = "<title>Boats</title><p hidden>unseen</p><p id=p></p><script>p.innerText = 6 * 7</script>
    <form method=post action=/book target=_blank onsubmit='return confirm(`Sure?`)'>
    <label>Name <input name=name value=old></label>
    <select name=boat><option>Skiff<option>Yawl</select><input type=checkbox name=oars><button>Book</button></form>";

/// Serves the form, and shows what is posted.
fn serve(mut stream: TcpStream) {
    let (mut reader, mut head, mut posted) = (BufReader::new(&stream), String::new(), String::new());
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).unwrap_or(0) > 0 {}
    let length = head.to_lowercase().lines().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut posted).ok();
    let body = if posted.is_empty() { FORM.into() } else { format!("Booked {posted}") };
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/html\r\nconnection: close";
    write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).ok();
}

#[track_caller]
pub fn call(world: &World, tool: &str, input: Value) -> String {
    world.model.will([Reply::tool(tool, input), Reply::text("Done.")]);
    ask(world, FAMILY, "@Rocky go").tool_results().pop().unwrap()
}

fn fills_in_a_form(backend: &'static str) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(|| serve(stream));
        }
    });
    let mut world = World::new(ROCKPOOL, Settings { backend, ..Settings::default() });
    world.configure("groups.family", &format!("browser = true\nnetwork = ['{address}']"));
    world.configure("providers.main", "images = true");
    world.start();
    let expect = |input: Value, expected: &str| {
        let shown = call(&world, "browser", input);
        assert!(shown.contains(expected), "{shown}");
        shown
    };
    let open = json!({"action": "open", "url": format!("http://{address}/")});

    expect(json!({"action": "open", "url": "file:///workspace/group/AGENTS.md"}), "must start with http");
    let page = expect(open.clone(), "42\nName [1] <text \"Name\" = \"old\">");
    assert!(page.contains("[4] <button> Book") && !page.contains("unseen"), "{page}");
    expect(json!({"action": "type", "element": 1, "text": "A'); \"`${b}"}), "A'); \\\"`${b}");
    expect(json!({"action": "type", "element": 2, "text": "Yawl"}), "= \"Yawl\" of");
    expect(json!({"action": "click", "element": 3}), "\"oars\" on>");
    expect(json!({"action": "click", "element": 9}), "no element 9");
    let saved = expect(json!({"action": "screenshot"}), "Saved screenshots/");
    let path = world.home().join("groups/family").join(saved.split_whitespace().nth(1).unwrap());
    assert!(std::fs::read(path).unwrap().starts_with(b"\x89PNG"));
    assert!(world.model.requests().pop().unwrap().body.to_string().contains("image/png"));
    let booked = "Booked name=A%27%29%3B+%22%60%24%7Bb%7D&boat=Yawl&oars=on";
    assert!(expect(json!({"action": "click", "element": 4}), booked).contains("accepted: Sure?"));

    // The sandbox has its own process ids, so these are the one Chromium that it started.
    call(&world, "shell", json!({"command": "kill -9 $(grep -l '^chromium$' /proc/*/comm | cut -d/ -f3)"}));
    expect(json!({"action": "read"}), "use open");
    expect(open, "Boats");
    expect(
        json!({"action": "type", "element": 1, "text": "Bo", "submit": true}),
        "Booked name=Bo&boat=Skiff",
    );

    // Traffic of Chromium's own would have asked the owner about an unlisted host.
    assert_eq!(world.telegram.texts(OWNER), [""; 0]);
    world.model.will([Reply::text("Done.")]);
    assert!(!ask(&world, OWNER, "go").tools.contains(&"browser".into()));
}

#[test]
#[ignore = "needs Docker and Debian's chromium"]
fn the_browser_fills_in_a_form_on_docker() {
    fills_in_a_form("docker");
}

#[test]
#[ignore = "needs bubblewrap and Debian's chromium"]
fn the_browser_fills_in_a_form_on_bubblewrap() {
    fills_in_a_form("bubblewrap");
}
