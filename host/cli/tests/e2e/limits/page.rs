//! The page names only tests that exist.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

/// Adds the names of the functions that the Rust files under `folder` define.
fn gather(folder: &Path, names: &mut HashSet<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_string_lossy();
        if path.is_dir() && name != "target" && !name.starts_with('.') {
            gather(&path, names);
        } else if name.ends_with(".rs") {
            let source = fs::read_to_string(&path).unwrap();
            names.extend(source.split("fn ").filter_map(|rest| Some(rest.split_once(['(', '<'])?.0.into())));
        }
    }
}

#[test]
fn every_limit_names_a_test_that_exists_or_says_that_it_has_none() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut defined = HashSet::new();
    gather(&root, &mut defined);
    let page = fs::read_to_string(root.join("docs/limits.md")).unwrap();
    let last_cells = page.lines().filter_map(|line| Some(line.strip_suffix('|')?.rsplit_once('|')?.1.trim()));
    let cells: Vec<_> = last_cells.filter(|cell| !["Test", "---"].contains(cell)).collect();
    let is_sound = |cell: &str| {
        let mut names = cell.split('`').skip(1).step_by(2);
        (cell.contains('`') || cell.starts_with("Not tested")) && names.all(|name| defined.contains(name))
    };
    let unsound: Vec<_> = cells.iter().filter(|cell| !is_sound(cell)).collect();
    assert!(!cells.is_empty() && unsound.is_empty(), "{unsound:#?}");
}
