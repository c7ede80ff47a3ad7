//! An empty home and no terminal: set-up finds a model by itself.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use rockpool_testkit::{API_KEY, Dialect, Install, Model};
use serde_json::{Value, json};

use crate::ROCKPOOL;

/// An empty home on a machine with no engine, whose Ollama lists these models.
fn fresh(models: Value) -> Install {
    let ollama = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut install = Install::new(ROCKPOOL);
    // Should set-up fall back on the starter, a file in this place stops its download before it begins.
    install.write("models", "");
    let no_engine = format!("unix://{}/no-engine.sock", install.home().display());
    install.env.insert("DOCKER_HOST".into(), no_engine.clone());
    install.env.insert("CONTAINER_HOST".into(), no_engine);
    install.env.insert("OLLAMA_HOST".into(), ollama.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        let (mut stream, _) = ollama.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        assert!(head[0].starts_with("GET /api/tags "));
        write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{}", json!({ "models": models }))
            .unwrap();
    });
    install
}

fn with_key(model: &Model, service: &str, dialect: Dialect) -> Install {
    let mut install = fresh(json!([{ "name": "llama3.2" }]));
    install.env.insert(format!("{service}_API_KEY"), API_KEY.into());
    install.env.insert(format!("{service}_BASE_URL"), model.url(dialect));
    install
}

/// Set-up writes the config before it looks for a sandbox, which this machine may not have.
fn set_up(install: &Install) -> String {
    let output = install.run(&[]);
    assert!(output.stdout.is_empty() && !output.stderr.contains(API_KEY), "{output:?}");
    install.read("config.toml").unwrap()
}

#[test]
fn a_key_in_the_environment_is_used_by_reference() {
    let model = Model::start();
    for (service, dialect) in [("ANTHROPIC", Dialect::Anthropic), ("OPENAI", Dialect::OpenAi)] {
        let install = with_key(&model, service, dialect);
        let config = set_up(&install);
        assert!(config.contains(&format!("\napi_key = \"${{{service}_API_KEY}}\"")), "{config}");
        assert_eq!(install.home().join("config.toml").metadata().unwrap().permissions().mode() & 0o77, 0);

        let config = config + "\n[sandbox]\nbackend = 'none'\n";
        install.write("config.toml", &config);
        assert_eq!(install.succeeds(&["chat", "-m", "hello"]), "OK\n");
        assert_eq!(model.requests().pop().unwrap().dialect, dialect);
        assert_eq!(install.read("config.toml").unwrap(), config);
    }
}

#[test]
#[ignore = "needs bubblewrap or Landlock"]
fn one_command_goes_from_an_empty_home_to_a_reply() {
    let model = Model::start();
    assert_eq!(with_key(&model, "ANTHROPIC", Dialect::Anthropic).succeeds(&["chat", "-m", "hello"]), "OK\n");
}

#[test]
fn a_running_ollama_gives_its_first_model_that_can_chat() {
    let mut install = fresh(json!([{ "name": "nomic-embed-text" }, { "name": "qwen3:8b" }]));
    install.env.insert("ANTHROPIC_API_KEY".into(), " ".into());
    let config = set_up(&install);
    assert!(["\"ollama\"", "\"qwen3:8b\"", &install.env["OLLAMA_HOST"]].iter().all(|it| config.contains(it)));
    install.succeeds(&["config", "check"]);
}

#[test]
#[cfg(not(feature = "starter"))]
fn with_no_model_it_says_how_to_get_one_and_writes_nothing() {
    let install = fresh(json!([]));
    assert!(install.fails(&["chat", "-m", "hello"]).contains("Set ANTHROPIC_API_KEY"));
    assert_eq!(install.read("config.toml"), None);
}

#[test]
fn the_daemon_does_not_set_up_but_says_how() {
    assert!(fresh(json!([])).fails(&["run"]).contains("run `rockpool` once"));
}
