//! Skills.

use rockpool_testkit::{OWNER, World};
use serde_json::json;

use super::edge::{Tried, command, holds, padded, tool, unhindered};
use crate::{ask, stopped};

const TEA: &str = "---\nname: tea\ndescription: Tea\n---\n";

/// Adds a folder with this SKILL.md, and these files of so many bytes.
fn add(world: &World, manifest: &str, files: impl IntoIterator<Item = (String, usize)>) -> Tried {
    let source = world.home().join("source");
    std::fs::remove_dir_all(&source).ok();
    world.write("source/SKILL.md", manifest);
    files.into_iter().for_each(|(path, bytes)| world.write(&format!("source/{path}"), vec![0; bytes]));
    command(world, &["skill", "add", source.to_str().unwrap(), "--replace"])
}

#[test]
fn a_skills_files_are_bounded() {
    let world = &stopped();
    holds(64, "use up to 64", |n| add(world, &TEA.replace("tea", &"t".repeat(n)), []));
    holds(128 << 10, "over 128 KB; move parts", |n| add(world, &padded(&format!("{TEA}~"), n), []));
    holds(16 << 10, "over 16 KB; shorten it", |n| {
        add(world, &format!("---{}---", padded("\nname: tea\ndescription: '~'\n", n)), [])
    });
    holds(10 << 20, "over 10 MB; leave", |n| add(world, TEA, [("big".into(), n - TEA.len())]));
    holds(200, "over 200 files and folders; leave", |n| {
        add(world, TEA, (1..n).map(|it| (it.to_string(), 0)))
    });
    holds(8, "over 8 folders deep; flatten", |n| add(world, TEA, [("d/".repeat(n) + "file", 0)]));
    let nested = TEA.replace("Tea", &format!("Tea\n_deep:\n {}x", "- ".repeat(8000)));
    assert!(add(world, &nested, []).unwrap_err().contains("front matter is not valid"));
}

#[test]
fn a_shelf_holds_64_skills_whose_descriptions_share_their_room() {
    let world = unhindered(&[]);
    let skill = |n: usize| TEA.replace("tea", &format!("s{n}")).replace("Tea", &"x".repeat(193));
    (1..64).for_each(|n| world.write(&format!("skills/global/s{n}/SKILL.md"), skill(n)));
    holds(64, "64 skills already; remove one", |n| add(&world, &skill(n), []));
    world.write("skills/global/s65/SKILL.md", skill(65));
    assert_eq!(world.succeeds(&["skill", "list"]).matches("over 64 skills; remove some").count(), 1);
    let tools = ask(&world, OWNER, "hello").body["tools"].to_string();
    assert_eq!(tools.matches(&format!("\"{}…", "x".repeat((12 << 10) / 64))).count(), 64);

    world.write("groups/main/tea/SKILL.md", TEA);
    holds(1024, "over 1024 bytes; move", |n| {
        tool(&world, "skill_install", [json!({"path": format!("tea{}", "/".repeat(n - 3))})])
    });
}
