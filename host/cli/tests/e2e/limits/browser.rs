//! What the browser takes from a page.

use axum::extract::Path;
use axum::response::Html;
use axum::{Router, routing};
use rockpool_testkit::{Server, Settings, World};
use serde_json::json;

use crate::ROCKPOOL;
use crate::browser::call;

async fn page(Path((kind, n)): Path<(String, usize)>) -> Html<String> {
    Html(match kind.as_str() {
        "long" => format!("<body style='font-size:0'>{}", "z".repeat(n)),
        "deep" => "<div>".repeat(n) + "bottom",
        "list" => format!("<select>{}</select>", "<option>oar".repeat(n)),
        // The browser reports a window's name in full.
        _ => format!("<button onclick=\"window.open('about:blank', 'z'.repeat({n}))\">Press</button>"),
    })
}

#[test]
#[ignore = "needs bubblewrap and Debian's chromium"]
fn a_page_is_marked_as_cut_and_a_huge_message_closes_the_browser() {
    let site = Server::start(0, Router::new().route("/{kind}/{n}", routing::get(page)));
    let mut world = World::new(ROCKPOOL, Settings { backend: "bubblewrap", ..Settings::default() });
    world.configure("groups.family", &format!("browser = true\nnetwork = ['{}']", site.address));
    world.configure("providers.main", "context_window = 1000000");
    world.start();
    let browser = |input| call(&world, "browser", input);
    let open = |kind: &str, n: usize| {
        browser(json!({"action": "open", "url": format!("http://{}/{kind}/{n}", site.address)}))
    };
    for past in [0, 1] {
        let check = |shown: String, words: &str| assert_eq!(shown.contains(words), past == 1, "{shown:.900}");
        // `html` and `body` each take a character and a level.
        open("long", 499_998 + past);
        check(browser(json!({"action": "read", "offset": 499_900})), "over 500000 characters");
        let deep = open("deep", 498 + past);
        assert_eq!(deep.contains("bottom"), past == 0, "{deep}");
        check(deep, "nested over 500 levels");
        check(open("list", 50 + past), "\"oar\", and 1 more");
        // The rest of the message is under 1 KiB.
        open("name", (16 << 20) - 1024 * (1 - past));
        check(browser(json!({"action": "click", "element": 1})), "over 16 MiB at once, so it was closed");
    }
    assert!(browser(json!({"action": "read"})).contains("no page is open"));
}
