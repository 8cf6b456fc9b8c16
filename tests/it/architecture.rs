//! The rules of `docs/architecture.md`: a folder uses only those above it, and the first four are pure.

use std::fs;
use std::path::Path;

use crate::support::project;

const LAYERS: [&str; 12] = [
    "term", "learning", "language", "agent", "store", "runtime", "world", "worlds", "cluster",
    "service", "lab", "cli",
];
const PURE_LAYERS: usize = 4;
const IMPURE: [&str; 13] = [
    "actix",
    "tokio",
    "tracing",
    "std::fs",
    "std::net",
    "std::io",
    "std::env",
    "std::thread",
    "println!",
    "Instant::",
    "SystemTime",
    "SysRng",
    "rand::rng(",
];

/// The lines of code under a path, with their places, less comments and tests.
fn code(path: &Path) -> Vec<(String, String)> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        return entries
            .filter(|path| !path.file_stem().is_some_and(|it| it == "tests" || it == "weka"))
            .flat_map(|path| code(&path))
            .collect();
    }
    let text = if path.extension().is_some_and(|it| it == "rs") {
        fs::read_to_string(path).unwrap()
    } else {
        String::new()
    };
    let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines().enumerate();
    let lines = lines.filter(|(_, line)| !line.trim_start().starts_with("//"));
    lines
        .map(|(index, line)| (format!("{}:{}", path.display(), index + 1), line.to_owned()))
        .collect()
}

fn offences(layer: &str, forbidden: &[String]) -> Vec<String> {
    let lines = code(&project("src").join(layer)).into_iter();
    lines
        .filter(|(_, line)| forbidden.iter().any(|word| line.contains(word)))
        .map(|(place, line)| format!("{place}: {line}"))
        .collect()
}

#[test]
fn every_folder_is_a_layer() {
    for entry in
        fs::read_dir(project("src")).unwrap().map(Result::unwrap).filter(|it| it.path().is_dir())
    {
        assert!(LAYERS.contains(&entry.file_name().to_str().unwrap()), "{entry:?}");
    }
}

#[test]
fn a_folder_uses_only_those_above_it() {
    for (index, layer) in LAYERS.iter().enumerate() {
        let forbidden: Vec<String> =
            LAYERS[index + 1..].iter().map(|later| format!("crate::{later}")).collect();
        assert_eq!(offences(layer, &forbidden), [""; 0]);
    }
}

#[test]
fn the_core_has_no_actors_input_clock_or_unseeded_randomness() {
    for layer in &LAYERS[..PURE_LAYERS] {
        assert!(code(&project("src").join(layer)).len() > 100);
        assert_eq!(offences(layer, &IMPURE.map(String::from)), [""; 0]);
    }
}

#[test]
fn a_module_uses_only_those_that_are_declared_before_it() {
    for folder in ["runtime", "lab", "lab/experiment", "lab/soak"] {
        let declarations = fs::read_to_string(project(&format!("src/{folder}/mod.rs"))).unwrap();
        let declared = declarations.lines().filter_map(|it| it.strip_prefix("mod "));
        let modules: Vec<_> = declared.map(|name| name.trim_end_matches(';')).collect();
        assert!(modules.len() > 3, "{folder}");
        for (index, module) in modules.iter().enumerate() {
            let is_file = project(&format!("src/{folder}/{module}.rs")).exists();
            let parent = if is_file { "super".into() } else { folder.replace('/', "::") };
            let later: Vec<_> =
                modules[index + 1..].iter().map(|it| format!("{parent}::{it}")).collect();
            let path = format!("{folder}/{module}{}", if is_file { ".rs" } else { "" });
            assert_eq!(offences(&path, &later), [""; 0]);
        }
    }
}

/// `cargo test` builds that file, which fails if the worlds use anything that is not public.
#[test]
fn the_built_in_worlds_also_compile_as_part_of_another_crate() {
    let read = |path| fs::read_to_string(project(path)).unwrap();
    assert!(read("Cargo.toml").contains(r#"path = "tests/built_in_worlds.rs""#));
    assert!(read("tests/built_in_worlds.rs").contains(r#"#[path = "../src/worlds/mod.rs"]"#));
    assert_eq!(offences("worlds", &["cfg(not(".into(), "cfg!(".into()]), [""; 0]);
}
