use std::collections::BTreeSet;
use std::path::Path;

use super::*;
use crate::drift::judge::tests::RULES;
use crate::drift::rules::{BUILT_IN, RuleFile};

fn case(keys: &str) -> RecordedCase {
    toml::from_str(&format!("name = 'a'\nresource = 'module.m.some_thing.a[0]'\n{keys}")).unwrap()
}

fn result(case: &RecordedCase, rules: &Rules) -> CaseResult {
    assert_eq!(case.problem(), None, "{}", case.name);
    run(case, rules, "2030-01-01T00:00:00Z".parse().unwrap())
}

#[test]
fn each_built_in_pack_has_cases_and_gets_them_right() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("config/rules/cases");
    let (mut misses, mut proved) = (Vec::new(), BTreeSet::new());
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let file: CaseFile = toml::from_str(&std::fs::read_to_string(&path).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        for case in file.case.iter().map(toml::Spanned::get_ref) {
            let CaseResult { passed, expected, findings } = result(case, &RULES);
            let got: Vec<_> =
                findings.iter().map(|one| format!("{} by {:?}", in_words(one), one.rule)).collect();
            misses.extend((!passed).then(|| format!("{}: expected {expected}, got {got:?}", case.name)));
            proved.insert(path.file_stem().unwrap().to_string_lossy().into_owned());
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
    let packs = BUILT_IN.iter().filter(|(_, text)| toml::from_str::<RuleFile>(text).unwrap().pack.is_some());
    let unproved: Vec<_> = packs.map(|(name, _)| *name).filter(|name| !proved.contains(*name)).collect();
    assert!(unproved.is_empty(), "give {unproved:?} a file in config/rules/cases");
}

#[test]
fn a_case_passes_only_if_all_that_it_expects_is_so_and_nothing_else() {
    let edit = "state = { size = 1, note = 'a' }\nreal = { size = 2, note = 'b' }\nignore_changes = 'note'";
    for (expect, also, passes) in [
        ("kind = 'out_of_band', severity = 'medium', exposes = false", "{ kind = 'ignored' }", true),
        ("kind = 'Out-of-band'", "{ kind = 'ignored', because = 'ignore_changes' }", true),
        ("kind = 'out_of_band'", "", false),
        ("kind = 'out_of_band', severity = 'high'", "{ kind = 'ignored' }", false),
        ("kind = 'out_of_band', exposes = true", "{ kind = 'ignored' }", false),
        ("kind = 'out_of_band'", "{ kind = 'ignored', because = 'an autoscaler' }", false),
        ("kind = 'out_of_band'", "{ kind = 'ignored' }, { kind = 'conflict' }", false),
        ("kind = 'none'", "", false),
    ] {
        let case = case(&format!("{edit}\nexpect = {{ {expect} }}\nalso = [{also}]"));
        assert_eq!(result(&case, &RULES).passed, passes, "{expect} and {also}");
    }
}

#[test]
fn a_users_rule_is_tried_in_its_stack_and_a_secret_is_masked() {
    let own = "[[rule]]\nstack = 'prod'\nattribute = 'pin'\nseverity = 'ignore'";
    let rules = Rules::new(vec![("own.toml".into(), toml::from_str(own).unwrap())]).unwrap();
    let edit = "state = { pin = 'CANARY-1' }\nreal = { pin = 'CANARY-2' }\nsensitive = 'pin'";
    for (stack, kind) in [("prod", "ignored"), ("staging", "out_of_band")] {
        let result =
            result(&case(&format!("{edit}\nstack = '{stack}'\nexpect = {{ kind = '{kind}' }}")), &rules);
        assert!(result.passed, "{stack}");
        assert!(!serde_json::to_string(&result.findings).unwrap().contains("CANARY"));
    }
}

#[test]
fn a_case_that_could_prove_nothing_is_refused() {
    for (keys, said) in [
        ("state = { a = 1 }", "nothing differs"),
        ("real = { a = 1 }\ndeleted = true", "has no `real`"),
        ("real = { size = 1 }\nread_only = 'sise'", "has sise"),
        ("real = { a = 1 }\nsibling = [{ resource = 'module.m.some_thing.a[0]' }]", "same address"),
    ] {
        let problem = case(&format!("{keys}\nexpect = {{ kind = 'none' }}")).problem().unwrap_or_default();
        assert!(problem.contains(said), "{keys}: {problem}");
    }
}
