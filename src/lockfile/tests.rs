#[path = "../../tests/it/support/locks.rs"]
mod locks;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::version::order;
use super::*;
use crate::domain::{RepoPath, Rule};

const FORMATS: [Format; 7] =
    [Format::Cargo, Format::Npm, Format::Pnpm, Format::Yarn, Format::Go, Format::Uv, Format::Poetry];
const TARBALL: &str = "https://registry.npmjs.org/a/-/a-1.0.0.tgz";

fn broken(format: Format, old: &str, new: &str, manifests: &str) -> Vec<Rule> {
    let violations = violations(&format.parse(old).unwrap(), &format.parse(new).unwrap(), manifests);
    violations.into_iter().map(|violation| violation.rule).collect()
}

/// The package `a`, with some fields replaced.
fn npm(fields: Value) -> String {
    let mut entry = json!({ "version": "1.0.0", "resolved": TARBALL, "integrity": "sha512-one" });
    entry.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({ "packages": { "": { "name": "shop" }, "node_modules/a": entry } }).to_string()
}

#[test]
fn each_change_to_an_npm_entry_breaks_the_rule_for_it() {
    use Rule::*;
    let bumped =
        |address: &str| json!({ "version": "2.0.0", "resolved": address, "integrity": "sha512-two" });
    let cases = [
        (json!({ "integrity": "" }), "", Some(DependencyHashRemoved)),
        (json!({ "integrity": "sha1-two" }), "", Some(DependencyHashRemoved)),
        (json!({ "integrity": "sha999-two" }), "", Some(DependencyHashRemoved)),
        (json!({ "integrity": "sha512-one sha512-two" }), "", Some(DependencyHashChanged)),
        (json!({ "integrity": "sha1-two sha512-one" }), "", None),
        (json!({ "integrity": "yarn-x sha512:one" }), "", Some(DependencyHashRemoved)),
        (json!({ "integrity": "", "inBundle": true }), "", Some(DependencyHashRemoved)),
        (json!({ "integrity": "", "resolved": "", "inBundle": true }), "", None),
        (json!({ "resolved": "acme/a" }), "", Some(DependencyUnknownSource)),
        (json!({ "resolved": "" }), "", None),
        (json!({ "resolved": TARBALL.replace("npmjs.org", "yarnpkg.com") }), "", None),
        (json!({ "resolved": TARBALL.replace("https", "http") }), "", Some(DependencyUnknownSource)),
        (
            json!({ "resolved": TARBALL.replace(".org", ".org@example.com") }),
            "",
            Some(DependencyUnknownSource),
        ),
        (json!({ "resolved": TARBALL.replace(".org", ".org:8443") }), "", Some(DependencyUnknownSource)),
        (json!({ "resolved": TARBALL.replace("/a/-/a", "/b/-/b") }), "", Some(DependencyAddressChanged)),
        (json!({ "name": "b", "resolved": "", "integrity": "sha512-two" }), "", Some(DependencyHashChanged)),
        (json!({ "resolved": "file:vendor/a.tgz" }), "", Some(DependencyLeftRegistry)),
        (json!({ "hasInstallScript": true }), "", Some(DependencyInstallScript)),
        (bumped("https://registry.npmjs.org/a/-/a-2.0.0.tgz"), "", None),
        (bumped("https://registry.npmjs.org/b/-/b-2.0.0.tgz"), "", Some(DependencyLeftRegistry)),
        (bumped("https://registry.npmjs.org/@b/a/-/a-2.0.0.tgz"), "", Some(DependencyLeftRegistry)),
        (bumped("https://npm.example.com/a/-/a-2.0.0.tgz"), "", Some(DependencyUnknownSource)),
        (bumped("https://npm.example.com/a/-/a-2.0.0.tgz"), "registry=https://npm.example.com/", None),
        (
            bumped("https://example.com/a/-/a-2.0.0.tgz"),
            "registry=https://npm.example.com/",
            Some(DependencyUnknownSource),
        ),
        (
            bumped("git+ssh://git@github.com/acme/a.git#abc"),
            r#""a": "github:acme/a""#,
            Some(DependencyLeftRegistry),
        ),
        (
            bumped("git+ssh://git@github.com/acme/a.git#abc"),
            "https://github.com/acme/a-site",
            Some(DependencyUnknownSource),
        ),
    ];
    for (fields, manifests, rule) in cases {
        assert_eq!(
            broken(Format::Npm, &npm(json!({})), &npm(fields.clone()), manifests),
            Vec::from_iter(rule),
            "{fields}"
        );
    }
}

#[test]
fn a_public_registry_is_new_to_a_project_that_used_only_its_own() {
    let own = npm(json!({ "version": "0.9.0", "resolved": "https://npm.example.com/a/-/a-0.9.0.tgz" }));
    assert_eq!(broken(Format::Npm, &own, &npm(json!({})), ""), [Rule::DependencyUnknownSource]);
    assert_eq!(broken(Format::Npm, "", &npm(json!({})), ""), []);
}

#[test]
fn an_upgrade_of_the_format_or_the_algorithm_breaks_no_rule() {
    let insecure = TARBALL.replace("https", "http");
    let cargo = "[[package]]\nname = 'a'\nversion = '1.0.0'\nsource = 'registry+https://example.com'\n";
    let poetry = "[[package]]\nname = 'A_b'\nversion = '1.0'\n";
    let berry = |key, checksum| {
        format!(
            "__metadata:\n  cacheKey: {key}\n\"a@npm:^1\":\n  resolution: a@npm:1.0.0\n  checksum: {checksum}\n"
        )
    };
    let upgrades = [
        (Format::Npm, json!({ "dependencies": { "a": { "version": "1.0.0", "resolved": insecure, "integrity": "sha1-old" } } }).to_string(), npm(json!({ "hasInstallScript": true }))),
        (Format::Cargo, format!("{cargo}[metadata]\n'checksum a 1.0.0 (registry+https://example.com)' = 'ab'\n"), format!("{cargo}checksum = 'ab'\n")),
        (Format::Poetry, format!("{poetry}[metadata.hashes]\na-b = ['ab']\n"), format!("{poetry}files = [{{ file = 'a_b-1.0.tar.gz', hash = 'sha256:ab' }}]\n")),
        (Format::Pnpm, "lockfileVersion: 5.4\npackages:\n  /@s/a/1.0.0_x:\n    resolution: {integrity: sha1-old}\n".into(), "lockfileVersion: '9.0'\npackages:\n  '@s/a@1.0.0':\n    resolution: {integrity: sha512-one}\n".into()),
        (Format::Yarn, format!("a@^1:\n  version \"1.0.0\"\n  resolved \"{TARBALL}#ab\"\n"), berry("8", "cd")),
        (Format::Yarn, berry("8", "cd"), berry("10c0", "10c0/ef")),
    ];
    for (format, old, new) in upgrades {
        assert_eq!(broken(format, &old, &new, ""), [], "{new}");
        let (old, new) = (format.parse(&old).unwrap(), format.parse(&new).unwrap());
        assert!(old.all()[0].hashes().next().is_some());
        assert_eq!(changes(&RepoPath::new("lock"), &old, &new), []);
    }
}

#[test]
fn a_wheel_may_be_added_but_not_every_file_replaced() {
    let lock = |files: &[&str]| {
        let wheels: String = files
            .iter()
            .map(|it| {
                format!("{{ url = 'https://files.pythonhosted.org/a-1-{it}.whl', hash = 'sha256:{it}' }},")
            })
            .collect();
        format!(
            "[[package]]\nname = 'a'\nversion = '1'\nsource = {{ registry = 'https://pypi.org/simple' }}\nwheels = [{wheels}]\n"
        )
    };
    let rules = |files| broken(Format::Uv, &lock(&["linux", "old"]), &lock(files), "");
    assert_eq!(rules(&["linux", "mac"]), []);
    assert_eq!(rules(&["any"]), [Rule::DependencyHashChanged]);
    assert_eq!(rules(&[]), [Rule::DependencyHashRemoved]);
    let foreign = lock(&["linux", "mac"]).replace("a-1-mac", "b-1-mac");
    assert_eq!(broken(Format::Uv, &lock(&["linux"]), &foreign, ""), [Rule::DependencyAddressChanged]);
}

#[test]
fn what_only_the_package_manager_would_see_is_read_or_refused() {
    let in_old_list = json!({ "packages": {}, "dependencies": { "b": { "dependencies": { "a": { "version": "https://example.com/a.tgz" } } } } });
    assert_eq!(
        broken(Format::Npm, &npm(json!({})), &in_old_list.to_string(), ""),
        [Rule::DependencyUnknownSource]
    );
    let in_snapshot = "lockfileVersion: '9.0'\nsnapshots:\n  a@1.0.0:\n    resolution: {tarball: 'https://example.com/a.tgz'}\n";
    assert_eq!(
        broken(Format::Pnpm, "", &format!("lockfileVersion: '9.0'\n---\n{in_snapshot}"), ""),
        [Rule::DependencyUnknownSource]
    );

    let refused = [
        (Format::Yarn, "a@^1:\n  resolved \"x\"\n  \"resolved\" \"y\"\n"),
        (Format::Yarn, "a@^1:\n  resolved: \"x\"\n"),
        (Format::Yarn, "a@^1:\n  \"resolve\\u0064\" \"x\"\n"),
        (Format::Yarn, "<<<<<<< HEAD\n"),
        (Format::Npm, r#"{"packages": {}, "packages": {}}"#),
        (Format::Pnpm, "lockfileVersion: '9.0'\nx: &x {packages: {}}\n<<: *x\n"),
        (Format::Cargo, "x = \'\'\'\n[[package]]\nname = 'a'\nversion = '1'\n#\'\'\'\n"),
    ];
    for (format, text) in refused {
        assert!(format.parse(text).is_err(), "{text}");
    }
}

#[test]
fn pnpm_hides_nothing_in_a_relative_address_a_variant_a_link_or_an_alias() {
    let lock = |reference: &str, resolution: &str| {
        let importers = format!(
            "importers:\n  .:\n    dependencies:\n      a: {{specifier: ^1, version: '{reference}'}}\n"
        );
        format!(
            "lockfileVersion: '9.0'\n{importers}packages:\n  a@1.0.0:\n    resolution: {{{resolution}}}\n"
        )
    };
    let usual = "integrity: sha512-one";
    let cases = [
        (lock("1.0.0(b@2.0.0)", "integrity: sha512-one, tarball: a/-/a-1.0.0.tgz"), None),
        (
            lock("1.0.0", "integrity: sha512-one, tarball: '/\\example.com/a.tgz'"),
            Some(Rule::DependencyUnknownSource),
        ),
        (
            lock(
                "1.0.0",
                "integrity: sha512-two, variants: [{resolution: {integrity: sha512-one, url: 'https://nodejs.org/'}}]",
            ),
            Some(Rule::DependencyHashChanged),
        ),
        (lock("link:vendor/a", usual), Some(Rule::DependencyLeftRegistry)),
        (lock("b@1.0.0", usual), Some(Rule::DependencyLeftRegistry)),
    ];
    for (new, rule) in cases {
        assert_eq!(broken(Format::Pnpm, &lock("1.0.0", usual), &new, ""), Vec::from_iter(rule), "{new}");
    }
}

#[test]
fn a_known_git_host_does_not_vouch_for_its_other_repositories() {
    let at = |version, address| npm(json!({ "version": version, "resolved": address }));
    let old = at("1.0.0", "git+https://github.com/acme/a.git#abc");
    let rules = |version, address| broken(Format::Npm, &old, &at(version, address), "");
    assert_eq!(rules("1.0.0", "git+ssh://git@github.com/acme/a.git#def"), []);
    assert_eq!(rules("1.0.0", "git+https://github.com/other/a.git#abc"), [Rule::DependencyAddressChanged]);
    assert_eq!(rules("1.0.1", "git+https://github.com/other/a.git#abc"), [Rule::DependencyLeftRegistry]);
    let like_a_registry =
        Format::Npm.parse(&at("1.0.1", "https://github.com/other/x/raw/main/a/-/a-1.0.1.tgz")).unwrap();
    assert!(!like_a_registry.all()[0].source.is_registry());
}

#[test]
fn yarns_checksum_cannot_be_dropped_or_swapped_under_a_pretext() {
    let lock = |key, line| {
        format!("__metadata:\n  cacheKey: {key}\na@npm:^1:\n  resolution: a@npm:1.0.0\n  {line}\n")
    };
    let rules = |key, line| broken(Format::Yarn, &lock("10", "checksum: 10/ab"), &lock(key, line), "");
    assert_eq!(rules("10", "conditions: os=linux"), [Rule::DependencyHashChanged]);
    assert_eq!(rules("11", "checksum: 10/cd"), [Rule::DependencyHashChanged]);
    assert_eq!(rules("10", "checksum: 11/cd"), [Rule::DependencyHashChanged]);
    assert_eq!(rules("11", "conditions: os=linux"), []);
}

#[test]
fn versions_are_ordered_as_their_ecosystems_do() {
    let ascending = [
        "0.9",
        "1.0.dev1",
        "1.0.0-alpha.2",
        "1.0.0-alpha.10",
        "1.0rc1",
        "v1.0.0",
        "1.0.post1",
        "1.2.0+x",
        "1.10",
    ];
    assert!(ascending.windows(2).all(|pair| order(pair[0]) < order(pair[1])));
}

#[test]
fn each_new_version_replaces_the_nearest_old_one() {
    let lock = |versions: &[&str]| {
        Format::Go.parse(&versions.iter().map(|it| format!("a {it} h1:x\n")).collect::<String>()).unwrap()
    };
    let changes =
        changes(&RepoPath::new("go.sum"), &lock(&["v1.0", "v2.0"]), &lock(&["v1.1", "v3.0/go.mod"]));
    let pairs: Vec<_> = changes.iter().map(|it| (it.from.as_deref(), it.to.as_deref())).collect();
    assert_eq!(pairs, [(Some("v1.0"), Some("v1.1")), (Some("v2.0"), None)]);
}

fn packages() -> impl Strategy<Value = Vec<locks::Locked>> {
    let details = ("[0-9]\\.[0-9]{1,2}\\.[0-9](-rc\\.[0-9])?", "[a-f0-9]{8}");
    let by_name = prop::collection::btree_map("[a-z]{1,3}(-[a-z0-9]{1,3})?", details, 1..8);
    by_name.prop_map(|all| {
        all.iter().map(|(name, (version, hash))| locks::locked(name, version, hash)).collect()
    })
}

fn parse(layout: locks::Format, text: &str) -> Result<Packages, String> {
    Format::of(&RepoPath::new(layout.file_name())).unwrap().parse(text)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_is_read_back(layout in prop::sample::select(&locks::Format::ALL[..]), written in packages()) {
        let read = parse(layout, &layout.write(&written)).unwrap();
        let read = read.all().iter().filter(|it| !it.is_metadata());
        let read: Vec<_> = read.map(|it| (&*it.name, it.version.trim_start_matches('v'), it.hashes().next().unwrap().value)).collect();
        let written: Vec<_> = written.iter().map(|it| (&*it.name, &*it.version, &*it.hash)).collect();
        prop_assert_eq!(read, written);
    }

    #[test]
    fn order_breaks_no_rule_and_any_one_swapped_hash_does(
        layout in prop::sample::select(&locks::Format::ALL[..]), mut written in packages(), victim: prop::sample::Index,
    ) {
        let old = parse(layout, &layout.write(&written)).unwrap();
        written.reverse();
        prop_assert_eq!(&parse(layout, &layout.write(&written)).unwrap(), &old);

        let victim = victim.index(written.len());
        written[victim].hash = "swapped".into();
        let found = violations(&old, &parse(layout, &layout.write(&written)).unwrap(), "");
        let found: Vec<_> = found.iter().map(|it| (it.rule, &it.name)).collect();
        prop_assert_eq!(found, [(Rule::DependencyHashChanged, &written[victim].name)]);
    }

    #[test]
    fn a_damaged_file_is_refused_or_compared_without_a_panic(
        layout in prop::sample::select(&locks::Format::ALL[..]), written in packages(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[@#:/\"'\\n é%,{}]{0,3}"), 1..4),
    ) {
        let text = layout.write(&written);
        let mut damaged: Vec<char> = text.chars().collect();
        for (at, replacement) in edits {
            let at = at.index(damaged.len());
            damaged.splice(at..=at, replacement.chars());
        }
        let damaged = String::from_iter(damaged);
        let (path, old) = (RepoPath::new("lock"), parse(layout, &text).unwrap());
        for result in FORMATS.map(|format| format.parse(&damaged)) {
            match result {
                Err(error) => prop_assert!(!error.is_empty() && !error.contains('\n')),
                Ok(new) => {
                    prop_assert!(changes(&path, &old, &new).iter().all(|it| it.from != it.to));
                    for violation in violations(&old, &new, &damaged) {
                        prop_assert!(damaged.contains(&locate(&path, &text, &damaged, &violation).quote));
                    }
                }
            }
        }
    }
}
