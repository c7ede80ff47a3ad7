//! The stock agent uses a tool through each kind of provider.

use rockpool_testkit::{Dialect, FAMILY, Reply, Request, SIGNATURE, Settings, World};

use crate::{ROCKPOOL, ask};

#[test]
fn azure_serves_a_turn_with_a_tool() {
    check("azure", Dialect::Azure);
}

#[test]
fn gemini_serves_a_turn_with_a_tool() {
    check("gemini", Dialect::Gemini);
}

#[test]
fn ollama_serves_a_turn_with_a_tool() {
    check("ollama", Dialect::Ollama);
}

#[test]
fn bedrock_serves_a_turn_with_a_tool() {
    check("bedrock", Dialect::Bedrock);
}

#[test]
fn a_preset_serves_a_turn_with_a_tool() {
    check("groq", Dialect::OpenAi);
}

fn check(kind: &str, dialect: Dialect) {
    let mut world = World::new(ROCKPOOL, Settings { dialect, ..Settings::default() });
    world.configure("providers.main", &format!("kind = '{kind}'"));
    world.write("groups/family/dinner.txt", "Dinner is at seven.");
    world.start();
    world.model.will([Reply::shell("cat dinner.txt"), Reply::text("At seven.")]);

    let request = ask(&world, FAMILY, "@rocky_bot when is dinner?");

    assert_eq!(world.telegram.texts(FAMILY), ["At seven."]);
    assert_eq!(request.dialect, dialect);
    assert_eq!(request.tool_results(), ["Dinner is at seven."]);
    assert!(request.system.contains("Rocky") && request.tools.contains(&"shell".into()), "{}", request.body);
    assert_signature_came_back(&request);
}

#[track_caller]
pub fn assert_signature_came_back(request: &Request) {
    let signs = matches!(request.dialect, Dialect::Gemini | Dialect::Bedrock);
    assert_eq!(request.mentions(SIGNATURE), signs, "{}", request.body);
}
