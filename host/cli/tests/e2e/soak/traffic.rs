//! The work that goes on meanwhile: people who write and approve, tasks, a model, and a service that it posts to.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::{Router, routing};
use fastrand::Rng;
use rockpool_testkit::history::{self, Story};
use rockpool_testkit::{FAMILY, OWNER, Reply, Request, Server, World, eventually, says};
use serde_json::{Value, json};

pub const GROUPS: [(&str, i64); 3] = [("main", OWNER), ("family", FAMILY), ("club", -1003004)];

pub struct Traffic {
    _service: Server,
    /// The bodies that the service was sent.
    effects: Arc<Mutex<Vec<String>>>,
    /// The last number given to a message or a task.
    number: u64,
    /// The tokens of the prompts that were answered.
    answered: HashSet<String>,
    /// How many requests the model is yet to refuse as invalid.
    refusals: Arc<AtomicU32>,
    story: Story,
}

impl Traffic {
    pub fn through(world: &mut World) -> Self {
        let effects = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&effects);
        let record = routing::post(async move |body: String| log.lock().unwrap().push(body));
        let service = Server::start(0, Router::new().route("/", record));
        let address = service.address;

        for (group, chat) in GROUPS {
            let toml = format!("chats = ['telegram:{chat}']\nprivate_hosts = ['{address}']");
            world.configure(&format!("groups.{group}"), &toml);
        }
        world.env.insert("SERVICE_KEY".into(), "canary-of-the-service".into());
        let credential = "secret = '${SERVICE_KEY}'\ngroups = ['main', 'family', 'club']";
        world.configure("credentials.service", &format!("base_url = 'http://{address}'\n{credential}"));
        // Histories are soon summarized, so a request's size is no reason for memory to grow.
        world.configure("providers.main", "context_window = 16000");
        world.configure("limits", "retry_ms = 100\napproval_seconds = 5\nmessages_per_minute = 9999");
        world.configure(
            "tasks",
            "min_interval_seconds = 1\nmax_per_group = 9999\npause_after_failures = 9999",
        );
        world.succeeds(&[
            "task",
            "add",
            "Look around",
            "--group",
            "club",
            "--every",
            "4s",
            "--check",
            "true",
        ]);

        let (url, mut calls) = (format!("http://{address}/"), 0..);
        let refusals = Arc::<AtomicU32>::default();
        let (left, mut refused) = (Arc::clone(&refusals), HashSet::new());
        world.model.answers(move |request| {
            // A request that is always invalid has no answer. So a chat's turn is refused once, and a task never.
            let in_chat = !request.tools.is_empty() && chore(request).is_none();
            if in_chat
                && left.load(Ordering::Relaxed) > 0
                && refused.insert(history::asked(request).first().copied())
            {
                left.fetch_sub(1, Ordering::Relaxed);
                return Reply::error(400, "the request is not valid");
            }
            respond(request, &url, calls.next().unwrap())
        });
        Self {
            _service: service,
            effects,
            number: 0,
            answered: HashSet::new(),
            refusals,
            story: Story::default(),
        }
    }

    pub fn refuse_a_request(&self) {
        self.refusals.fetch_add(1, Ordering::Relaxed);
    }

    pub fn post(&mut self, world: &World, random: &mut Rng) {
        self.write(world, random.choice(GROUPS).unwrap().1);
    }

    pub fn add_task(&mut self, world: &World, random: &mut Rng) {
        self.number += 1;
        let (prompt, group) = (format!("Chore #m{}.", self.number), random.choice(GROUPS).unwrap().0);
        world.succeeds(&["task", "add", &prompt, "--group", group, "--at", "in 2s"]);
        self.story.tasks.push(self.number);
    }

    /// A prompt that never reached its chat is left to expire.
    pub fn answer_prompts(&mut self, world: &World) {
        for prompt in GROUPS.iter().flat_map(|(_, chat)| world.telegram.prompts(*chat)) {
            if self.answered.insert(prompt.token()) {
                world.telegram.press(
                    &prompt,
                    if prompt.text.contains("unwanted") { "Deny" } else { "Approve" },
                    OWNER,
                );
            }
        }
    }

    /// No new message comes, so the daemon must take up by itself whatever a fault left undone.
    pub fn settle(&mut self, world: &World) {
        world.telegram.wait_until_confirmed();
        eventually("the daemon to catch up", || {
            std::thread::sleep(Duration::from_millis(150));
            let status = world.status();
            if status["approvals"]["pending"] != 0 {
                self.answer_prompts(world);
            }
            if status["outbox"]["failed"] != 0 {
                resend_refused(world);
                return false;
            }
            let counts = ["/messages/due", "/turns/open", "/outbox/pending", "/outbox/sending"];
            counts.iter().all(|count| status.pointer(count).unwrap() == 0)
        });
        world.model.take_requests();
    }

    /// Asking again uses up the errors that the stand-ins still hold.
    pub fn ask_every_chat(&mut self, world: &World) {
        let mut waiting = GROUPS.map(|(_, chat)| chat).to_vec();
        for _ in 0..10 {
            let asked: Vec<_> = waiting.iter().map(|chat| (*chat, self.write(world, *chat))).collect();
            self.settle(world);
            let shows = |chat, mark| world.telegram.texts(chat).iter().any(|text| text.ends_with(mark));
            waiting = asked.iter().filter(|(chat, mark)| !shows(*chat, mark)).map(|it| it.0).collect();
            if waiting.is_empty() {
                return;
            }
        }
        panic!("the chats {waiting:?} get no answers any more");
    }

    pub fn finish(&mut self, world: &World) {
        self.ask_every_chat(world);
        world.succeeds(&["task", "pause", "1"]);
        let list = |what: &[&str]| list(world, what);
        eventually("every task to have had its run", || {
            std::thread::sleep(Duration::from_millis(150));
            list(&["task", "list", "--json"]).iter().all(|task| task["state"] != "active")
                && list(&["task", "runs", "--json"]).iter().all(|run| run["outcome"] != "running")
        });
        self.settle(world);
    }

    pub fn story(&mut self) -> &mut Story {
        self.story.effects = self.effects.lock().unwrap().clone();
        &mut self.story
    }

    /// Work of each kind got through, and none that the owner denied.
    pub fn check(&self, world: &World) {
        let files = GROUPS.iter().filter_map(|(group, _)| world.read(&format!("groups/{group}/effects")));
        let effects = files.chain(self.effects.lock().unwrap().clone()).collect::<Vec<_>>().join("\n");
        for kind in ["shell", "posted", "approved", "chore", "unwanted"] {
            let count = effects.matches(kind).count();
            println!("{count:4} effects: {kind}");
            assert_eq!(count == 0, kind == "unwanted");
        }
        let status = world.status();
        println!("messages {}\nturns {}\nsends {}", status["messages"], status["turns"], status["outbox"]);
    }

    fn write(&mut self, world: &World, chat: i64) -> String {
        self.number += 1;
        let mark = format!("#m{}", self.number);
        world.telegram.post(says(chat, &format!("@Rocky {mark}")));
        mark
    }
}

fn list(world: &World, command: &[&str]) -> Vec<Value> {
    serde_json::from_str(&world.succeeds(command)).unwrap()
}

/// What the platform refused for good goes out only on the owner's word.
fn resend_refused(world: &World) {
    for send in list(world, &["outbox", "list", "--json"]).iter().filter(|send| send["state"] == "failed") {
        let resent = world.run(&["outbox", "resend", &send["id"].to_string()]);
        // The daemon itself sends the owner's notices again when they write, and may have been quicker.
        assert!(
            resent.status.success() || resent.stderr.contains("neither failed nor unknown"),
            "{resent:?}"
        );
    }
}

/// The number of the task that this request is for. Each has a conversation of its own.
fn chore(request: &Request) -> Option<u64> {
    let asked = history::asked(request);
    asked.into_iter().find(|mark| request.mentions(&format!("Chore #m{mark}.")))
}

/// A message's number says what it asks for. Like a real model, this one knows only the history that it is sent, so
/// if a turn ran twice its effect would come twice.
fn respond(request: &Request, url: &str, call: u64) -> Reply {
    let post = |body: &str| json!({"method": "POST", "url": url, "body": body});
    if request.tools.is_empty() {
        return Reply::text("A summary.");
    }
    let history = request.body["messages"].to_string();
    if let Some(effect) = chore(request).map(|mark| format!("chore {mark}.")) {
        let done = history.contains(&effect);
        return if done { history::answer(request) } else { Reply::tool("http_request", post(&effect)) };
    }
    for mark in history::asked(request) {
        let kind = ["shell", "posted", "approved", "shell", "posted", "approved", "unwanted"]
            .get(mark as usize % 11);
        let Some(effect) = kind.map(|kind| format!("{kind} {mark}.")).filter(|it| !history.contains(it))
        else {
            continue;
        };
        return match kind {
            // Work inside the sandbox may be asked for again, but no one call may run twice.
            Some(&"shell") => Reply::shell(&format!("echo {effect}{call} >> effects; sleep 0.2")),
            Some(&"posted") => Reply::tool("http_request", post(&effect)),
            _ => Reply::tool(
                "http_request",
                json!({"method": "POST", "url": url, "body": effect, "credential": "service"}),
            ),
        };
    }
    history::answer(request).slow(Duration::from_millis(15))
}
