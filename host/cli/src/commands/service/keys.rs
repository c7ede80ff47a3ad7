//! A service has no shell, so the keys that config.toml takes from one move to the secret store.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use rockpool_supervisor::Home;
use toml_edit::visit_mut::{VisitMut, visit_table_like_kv_mut};
use toml_edit::{Formatted, Item, KeyMut};

use crate::config::{self, Config};
use crate::secrets::SecretStore;
use crate::{setup, wiring};

/// Returns the variables that config.toml still needs, which are no keys.
pub fn adopt(home: &Home) -> Result<Vec<String>> {
    let config = Config::load(home)?;
    wiring::routing(home, &config)?;
    wiring::check_platforms(home, &config, &[])?;
    config::edit(home, |file| {
        let (mut all, mut keys, mut in_sandboxes) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut sort = |path: &str, text: &str| {
            for name in variables(text) {
                all.insert(name.to_owned());
                if config::reaches_sandbox(path) {
                    in_sandboxes.insert(name.to_owned());
                } else if config::holds_secret(path) || sounds_secret(name) {
                    keys.insert(name.to_owned());
                }
            }
            None
        };
        Strings { path: Vec::new(), change: &mut sort }.visit_document_mut(file);

        let mut moved = BTreeMap::new();
        for name in keys.difference(&in_sandboxes) {
            let value = setup::variable(name).with_context(|| format!("{name} is not set; export it"))?;
            let secret = SecretStore::add(home, name, value.trim())?;
            eprintln!("Moved {name} to the secret store. To change it: rockpool secret set {secret}");
            moved.insert(name.clone(), secret);
        }
        let mut rewrite = |_: &str, text: &str| {
            let new =
                moved.iter().fold(text.to_owned(), |text, (name, secret)| match format!("${{{name}}}") {
                    whole if whole == text => format!("secret:{secret}"),
                    part => text.replace(&part, &format!("${{secret:{secret}}}")),
                });
            (new != text).then_some(new)
        };
        Strings { path: Vec::new(), change: &mut rewrite }.visit_document_mut(file);
        Ok(all.into_iter().filter(|name| !moved.contains_key(name)).collect())
    })
}

fn variables(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    names.filter(|name| !name.starts_with("secret:"))
}

fn sounds_secret(variable: &str) -> bool {
    let endings = ["key", "token", "secret", "password", "passwd", "pass"];
    variable.to_lowercase().split('_').any(|word| endings.iter().any(|it| word.ends_with(it)))
}

/// Offers each string, with its dotted key, to be replaced.
struct Strings<'a> {
    path: Vec<String>,
    change: &'a mut dyn FnMut(&str, &str) -> Option<String>,
}

impl VisitMut for Strings<'_> {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut<'_>, item: &mut Item) {
        self.path.push(key.get().into());
        visit_table_like_kv_mut(self, key, item);
        self.path.pop();
    }

    fn visit_string_mut(&mut self, text: &mut Formatted<String>) {
        if let Some(new) = (self.change)(&self.path.join("."), text.value()) {
            let comments = text.decor().clone();
            *text = Formatted::new(new);
            *text.decor_mut() = comments;
        }
    }
}
