//! The judge on plans that real engines recorded, and on a small model of an engine for the rest.

mod additions;
mod authors;
mod casebook;
mod companions;
mod echoes;
mod knock_on;
mod memory;
pub mod model;
mod owners;
mod ownership;
mod sizes;
mod verdicts;

use std::sync::LazyLock;

use serde_json::Value;

use super::*;
use crate::drift::estate::cloud::Providers;
use crate::drift::model::addition::Children;
use crate::drift::plan::schema::{Schema, Schemas};
use crate::drift::secrets::DigestKey;
use crate::graph::dependencies::Graph;
use crate::graph::partition::partition;

pub static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::new(Vec::new()).unwrap());
pub static KEY: LazyLock<DigestKey> = LazyLock::new(|| DigestKey::new("a key for tests"));
/// The AWS provider's own, for the types of the casebook, and one of a provider that no pack knows.
pub static SHAPES: LazyLock<Schemas> = LazyLock::new(|| {
    let schemas: Value = serde_json::from_str(&recorded("tofu", "schema")).unwrap();
    let providers = schemas["provider_schemas"].as_object().unwrap().values();
    let types = providers.filter_map(|provider| provider["resource_schemas"].as_object()).flatten();
    let recorded = types.map(|(name, schema)| (name.clone(), Schema::of_block(&schema["block"])));
    recorded.chain([ownership::schema()]).collect()
});

pub fn recorded(engine: &str, name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/recorded/{engine}/{name}.json", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

/// What an engine says in one pass.
pub struct Pass {
    pub state: State,
    pub probe: Plan,
    pub code: Plan,
    pub normal: Plan,
    /// Replaces every resource.
    pub evaluated: Plan,
    pub now: DateTime<Utc>,
    pub births: Births,
    pub children: BTreeMap<Address, Vec<Children>>,
    pub declarations: crate::drift::plan::lifecycle::Declarations,
}

impl Pass {
    pub fn knowledge<'a>(&self, rules: &'a Rules) -> Knowledge<'a> {
        let mut knowledge = Knowledge { schemas: SHAPES.clone(), ..Knowledge::new(rules, &KEY) };
        knowledge.learn_state(&self.state);
        [&self.probe, &self.code, &self.normal, &self.evaluated]
            .into_iter()
            .for_each(|plan| knowledge.learn_plan(plan));
        knowledge
    }

    /// Gives the code an `import` block that takes in `values` as they are.
    pub fn import(&mut self, address: &str, values: &Value) {
        let change = serde_json::json!({ "actions": ["no-op"], "before": values, "after": values, "importing": { "id": "it" } });
        let plan = serde_json::json!({ "format_version": "1.2", "resource_changes": [{ "address": address, "change": change }] });
        self.code.changes.extend(Plan::parse(&plan.to_string()).unwrap().changes);
    }

    /// Judges as a scan does, and updates `memory` as the database would.
    pub fn judge(&self, rules: &Rules, neighbours: &Neighbours, memory: &mut Memory) -> Judgement {
        self.ask_and_judge(rules, neighbours, memory).1
    }

    pub fn ask_and_judge(
        &self,
        rules: &Rules,
        neighbours: &Neighbours,
        memory: &mut Memory,
    ) -> (Needs, Judgement) {
        let knowledge = self.knowledge(rules);
        let scope = self.state.managed().map(|(address, _)| address.clone()).collect();
        let mut probed = ProbeResult::default();
        assert_eq!(probed.add(self.probe.clone(), &scope), []);
        self.births.note_in(&mut probed, &knowledge);
        probed.children = self.children.clone();
        let code = CodePlan::new(&self.code, self.declarations.clone(), &self.state, None, &knowledge);
        let input = JudgeInput {
            stack: "prod",
            state: &self.state,
            partition: &partition(&self.state, &Graph::of(&self.state), &[], &BTreeMap::new()),
            declared: &[],
            scope: &scope,
            probed: &probed,
            code: &code,
            normal_plan: None,
            evaluated: &EvaluatedCode::default(),
            survey: &Survey::of(&self.state, &Providers::default(), &Default::default(), &knowledge),
            neighbours,
            versions: &ProviderVersions::default(),
            knowledge: &knowledge,
            now: self.now,
        };
        let mut evaluated = EvaluatedCode::default();
        evaluated.add(&self.evaluated, &needs(&input, memory).evaluated, &knowledge);
        let evaluated_first = evaluated.clone();
        let input = JudgeInput { evaluated: &evaluated_first, ..input };
        let needed = needs(&input, memory);
        assert_needs_agree(&needed, &input, memory);
        let mut normal_plan = self.normal.clone();
        normal_plan.changes.retain(|address, _| needed.normal_plan.contains(address));
        let premises = Premises { read: scope.clone(), probed: &probed, state: &self.state };
        let normal_plan = as_a_later_scan_has_it(normal_plan, &premises, &knowledge);
        let input = JudgeInput { normal_plan: Some(&normal_plan), ..input };
        evaluated.add(&self.evaluated, &needs(&input, memory).evaluated, &knowledge);
        let judgement = judge(&JudgeInput { evaluated: &evaluated, ..input }, memory);

        memory.findings = judgement.open.clone();
        for (address, baseline) in judgement.baselines.clone() {
            match baseline {
                Some(baseline) => memory.baselines.insert(address, baseline),
                None => memory.baselines.remove(&address),
            };
        }
        memory.known_children.retain(|family, _| !judgement.departed_parents.contains(&family.parent));
        memory.known_children.extend(judgement.known_children.values().flat_map(Clone::clone));
        let baselines: Vec<_> = memory.baselines.values().map(|baseline| &baseline.attributes).collect();
        let stored =
            serde_json::to_string(&(&memory.findings, baselines, &code, &evaluated, &judgement.noise))
                .unwrap();
        assert!(!stored.contains("CANARY"), "a secret would be stored");
        (needed, judgement)
    }
}

/// By way of the cache, if the plan can be kept there.
fn as_a_later_scan_has_it(plan: Plan, premises: &Premises<'_>, knowledge: &Knowledge<'_>) -> Plan {
    let Some(kept) = CachedNormalPlan::of(&plan, premises, knowledge) else { return plan };
    let stored = serde_json::to_string(&kept).unwrap();
    assert!(!stored.contains("CANARY"), "a secret would be stored");
    let kept: CachedNormalPlan = serde_json::from_str(&stored).unwrap();
    let Some(opened) = kept.open(premises, knowledge) else { return plan };
    assert!(plan.changes.keys().all(|address| opened.change(address) == plan.change(address)));
    opened
}

/// `needs` looks at few resources, and must miss no drift that the judge finds among all.
fn assert_needs_agree(needed: &Needs, input: &JudgeInput<'_>, memory: &Memory) {
    let judgement = judge(input, memory);
    let drift = || judgement.open.iter().filter(|tracked| tracked.finding.kind.is_drift());
    let exists = |address| input.probed.seen.get(address).is_some_and(|seen| !seen.real.is_null());
    let edits = drift().filter(|tracked| exists(&tracked.grounds.state_address));
    assert_eq!(needed.drifted, edits.map(|tracked| tracked.grounds.state_address.clone()).collect());
    let is_known = |now: &TrackedFinding| memory.findings.iter().any(|known| known.is_same_drift(now));
    assert_eq!(needed.evaluated, judgement.to_evaluate);
    assert_eq!(needed.has_new_drift, !drift().all(is_known));
}

/// One line for each open finding.
pub fn lines(judgement: &Judgement) -> Vec<String> {
    let line = |TrackedFinding { finding, .. }: &TrackedFinding| {
        let severity = finding.severity.map(|severity| format!(" {severity}")).unwrap_or_default();
        let changes: String =
            finding.changes.iter().map(|change| format!("; {}", change.describe(finding.kind))).collect();
        format!(
            "{} {}{severity}{}{changes}",
            finding.address,
            finding.kind,
            if finding.absorbed { " absorbed" } else { "" }
        )
    };
    judgement.open.iter().map(line).collect()
}
