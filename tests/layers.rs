//! The `use` declarations of `src/` keep to the layers, and run in no circle inside `capi` or `embed`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// The path of a module or an item, from the crate's root.
type Name = Vec<String>;
/// Each file's module, with the modules of the files that it imports from.
type Imports = BTreeMap<Name, BTreeSet<Name>>;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

fn read_modules(folder: &Path, parent: &[String], modules: &mut BTreeMap<Name, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let name = if stem == "mod" || stem == "lib" { parent.to_vec() } else { [parent, &[stem]].concat() };
        if path.is_dir() {
            read_modules(&path, &name, modules);
        } else if path.extension().is_some_and(|it| it == "rs") {
            modules.insert(name, fs::read_to_string(path).unwrap());
        }
    }
}

/// The paths in a tree such as `a::{b, c::{d as e}}`.
fn paths_in(tree: &str) -> Vec<Name> {
    let (mut paths, mut groups) = (vec![], vec![Name::new()]);
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let text = piece.trim_end_matches(['{', '}', ',']).split(" as ").next().unwrap().trim();
        let mut path = groups.last().unwrap().clone();
        path.extend(text.split("::").filter(|it| !it.is_empty()).map(String::from));
        if piece.ends_with('{') {
            groups.push(path);
        } else if !text.is_empty() {
            paths.push(path);
        }
        if piece.ends_with('}') {
            groups.pop();
        }
    }
    paths
}

/// What the file of `module` imports, outside its unit tests. Another crate's items come out as the module's own.
fn names_used(module: &Name, source: &str) -> Vec<Name> {
    let code = source.split("\nmod tests {").next().unwrap();
    let begins_use = |at: &usize| {
        let before = code[..*at].rsplit('\n').next().unwrap().trim();
        before.is_empty() || before == "pub" || before.starts_with("pub(") && before.ends_with(')')
    };
    let starts = code.match_indices("use ").map(|(at, _)| at).filter(begins_use);
    let resolve = |path: Name| {
        let mut name = module.clone();
        for part in path {
            match &*part {
                "crate" => name.clear(),
                "super" => _ = name.pop(),
                "self" => {}
                _ => name.push(part),
            }
        }
        name
    };
    starts
        .flat_map(|at| paths_in(code[at + "use ".len()..].split(';').next().unwrap()))
        .map(resolve)
        .collect()
}

fn imports_of(modules: &BTreeMap<Name, String>) -> Imports {
    let file_of = |mut name: Name| {
        while !modules.contains_key(&name) && name.pop().is_some() {}
        name
    };
    let imports =
        |module, source| names_used(module, source).into_iter().map(file_of).filter(move |it| it != module);
    modules.iter().map(|(module, source)| (module.clone(), imports(module, source).collect())).collect()
}

fn imports() -> Imports {
    let mut modules = BTreeMap::new();
    read_modules(Path::new(SOURCES), &[], &mut modules);
    imports_of(&modules)
}

/// A circle among the files of `folder`, if there is one.
fn circle_in(folder: &str, mut imports: Imports) -> Option<Vec<String>> {
    imports.retain(|module, _| module.first().is_some_and(|it| it == folder));
    assert!(!imports.is_empty(), "there is no folder {folder}");
    let next = |imports: &Imports, module: &Name| {
        imports[module].iter().find(|it| imports.contains_key(*it)).cloned()
    };
    while let Some(lowest) = imports.keys().find(|it| next(&imports, it).is_none()).cloned() {
        imports.remove(&lowest);
    }
    // Each file that is left imports another, so any walk comes back on itself.
    let (mut walk, mut module) = (vec![], imports.keys().next()?.clone());
    while !walk.contains(&module) {
        walk.push(module.clone());
        module = next(&imports, &module).unwrap();
    }
    Some(walk.iter().skip_while(|it| **it != module).map(|it| it.join("::")).collect())
}

#[test]
fn no_files_of_capi_or_embed_import_each_other_in_a_circle() {
    for folder in ["capi", "embed"] {
        assert_eq!(circle_in(folder, imports()), None);
    }
}

#[test]
fn a_folder_uses_only_those_that_come_before_it() {
    let root = fs::read_to_string(Path::new(SOURCES).join("lib.rs")).unwrap();
    let layers: Vec<_> =
        root.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';')).collect();
    let layer = |name: &Name| name.first().map(|folder| layers.iter().position(|it| it == folder).unwrap());
    for (module, used) in imports() {
        for other in used {
            let joins_the_hosts = layer(&module).is_some() && module[0] == "coreclr" && other[0] == "embed";
            assert!(
                module.is_empty() || layer(&other) <= layer(&module) && !joins_the_hosts,
                "{} uses {}",
                module.join("::"),
                other.join("::")
            );
        }
    }
}

#[test]
fn a_circle_is_found_however_its_imports_are_written() {
    let files = [
        ("top", "mod a;\npub use a::A;"),
        ("top::a", "use std::fmt;\nuse super::{\n    b::{self, B as C},\n    leaf,\n};"),
        ("top::b", "fn f() {\n    use crate::top::A;\n}"),
        ("top::leaf", "// use super::a;\nmod tests {\n    use super::*;\n}"),
    ];
    let modules =
        files.map(|(name, source)| (name.split("::").map(String::from).collect(), source.to_owned()));
    assert_eq!(circle_in("top", imports_of(&modules.into())).unwrap(), ["top", "top::a", "top::b"]);
}
