//! The first run: find a model, write config.toml, and say which sandbox will be used. `onboard` finds models
//! the same way.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, bail};
use rockpool_container::Sandboxes;
use rockpool_supervisor::Home;
use serde_json::Value;
use toml_edit::{Table, value};

use crate::config::{self, Config};
use crate::install;
use crate::secrets::SecretStore;

/// A hosted service: its kind, the prefix of its environment variables, and a model to begin with.
struct Service(&'static str, &'static str, &'static str);

const ANTHROPIC: Service = Service("anthropic", "ANTHROPIC", "claude-sonnet-4-6");
const OPENAI: Service = Service("openai", "OPENAI", "gpt-5-mini");

pub async fn run(home: &Home) -> Result<()> {
    eprintln!("Setting up Rockpool in {}", home.root().display());
    let provider = match [ANTHROPIC, OPENAI].iter().find_map(from_environment) {
        Some(provider) => provider,
        None => match ollama().await {
            Some(provider) => provider,
            None => ask(home)?.map_or_else(starter, Ok)?,
        },
    };
    config::write(home, &first_config(&provider.to_string()))?;
    let sandboxes = Sandboxes::new(rockpool_container::Config::default(), home.root(), &install::runner()?);
    eprintln!("Sandbox: {}. Settings are in {}", sandboxes.backend().await?, home.config().display());
    Ok(())
}

pub fn first_config(provider: &str) -> String {
    include_str!("first-config.toml").replace("# PROVIDER\n", provider)
}

/// The kind of provider that the first run would take without asking.
pub async fn found_kind() -> Option<&'static str> {
    match [ANTHROPIC, OPENAI].iter().find(|it| variable(&format!("{}_API_KEY", it.1)).is_some()) {
        Some(service) => Some(service.0),
        None => ollama_model(&ollama_url()).await.map(|_| "ollama"),
    }
}

pub fn usual_model(kind: &str) -> Option<&'static str> {
    [ANTHROPIC, OPENAI].iter().find(|it| it.0 == kind).map(|it| it.2)
}

/// Fetches what the chosen model needs while there is a terminal to show progress on.
pub async fn prepare(home: &Home, config: &Config) -> Result<()> {
    #[cfg(feature = "starter")]
    if config.providers.get(&config.provider).is_some_and(|provider| provider.kind == "starter") {
        rockpool_starter::download(&crate::wiring::starter_folder(home)).await?;
        eprintln!(
            "The small starter model is for trying things out, and often wrong. To switch, run `rockpool onboard`."
        );
    }
    #[cfg(not(feature = "starter"))]
    let _ = (home, config);
    Ok(())
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn hosted(Service(kind, prefix, model): &Service, api_key: &str) -> Table {
    let mut table = Table::from_iter([("kind", *kind), ("model", *model), ("api_key", api_key)]);
    if let Some(url) = variable(&format!("{prefix}_BASE_URL")) {
        table.insert("base_url", value(url));
    }
    table
}

fn from_environment(service: &Service) -> Option<Table> {
    let name = format!("{}_API_KEY", service.1);
    variable(&name)?;
    eprintln!("Model: {}, with the key in {name}.", service.2);
    Some(hosted(service, &format!("${{{name}}}")))
}

async fn ollama() -> Option<Table> {
    let url = ollama_url();
    let model = ollama_model(&url).await?;
    eprintln!("Model: {model}, from the Ollama at {url}.");
    Some(Table::from_iter([("kind", "ollama"), ("model", &model), ("base_url", &url)]))
}

pub fn ollama_url() -> String {
    let host = variable("OLLAMA_HOST").unwrap_or_else(|| "127.0.0.1".into());
    match (host.contains("://"), host.contains(':')) {
        (true, _) => host.trim_end_matches('/').to_owned(),
        (false, true) => format!("http://{host}"),
        (false, false) => format!("http://{host}:11434"),
    }
}

/// A running Ollama's newest model, if it has one that can chat.
pub async fn ollama_model(url: &str) -> Option<String> {
    let client = rockpool_proxy::http_client().no_proxy().timeout(Duration::from_secs(2)).build().ok()?;
    let tags: Value = client.get(format!("{url}/api/tags")).send().await.ok()?.json().await.ok()?;
    let embeds = |model: &&Value| ["embed", "bert"].iter().any(|word| model.to_string().contains(word));
    Some(tags["models"].as_array()?.iter().find(|model| !embeds(model))?["name"].as_str()?.into())
}

/// Asks for a key, if there is a terminal to ask on.
fn ask(home: &Home) -> Result<Option<Table>> {
    if !std::io::stdin().is_terminal() {
        return Ok(None);
    }
    let or = if starter_fits().is_ok() {
        ", or press Enter to try a small built-in model (a 712 MB download)"
    } else {
        ""
    };
    let keep = |service: &Service, key: &str| {
        SecretStore::set(home, service.0, &key.into())?;
        Ok(Some(hosted(service, &format!("secret:{}", service.0))))
    };
    loop {
        eprint!("Paste an Anthropic or OpenAI API key{or}: ");
        std::io::stderr().flush()?;
        let key = rpassword::read_password()?;
        match key.trim() {
            "" => return Ok(None),
            key if key.starts_with("sk-ant-") => return keep(&ANTHROPIC, key),
            key if key.starts_with("sk-") => return keep(&OPENAI, key),
            _ => eprintln!("Their keys begin with sk-. For another service, run `rockpool onboard`."),
        }
    }
}

fn starter() -> Result<Table> {
    if let Err(error) = starter_fits() {
        bail!("no model was found, and {error:#}. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or start Ollama");
    }
    Ok(Table::from_iter([("kind", "starter")]))
}

pub fn starter_fits() -> Result<()> {
    #[cfg(feature = "starter")]
    return rockpool_starter::check_memory();
    #[cfg(not(feature = "starter"))]
    bail!("this build has no starter model")
}
