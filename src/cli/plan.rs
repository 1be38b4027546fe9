//! `tribunal plan`: what a review would cover, how, and for about how much.

use serde::Serialize;

use super::args::{Format, PlanArgs};
use super::{Exit, print, say};
use crate::config::Settings;
use crate::domain::text::count;
use crate::domain::{
    DependencyChange, Depth, Excluded, Finding, Group, Item, LockFile, SCHEMA_VERSION, Spend, Strategy,
    Summarised,
};
use crate::render;
use crate::review::{self, Estimate};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PlanOutput<'a> {
    schema_version: u32,
    strategy: Strategy,
    reason: &'a str,
    depth: Depth,
    depth_reason: &'a str,
    files: usize,
    lines: usize,
    agents: &'a [String],
    modules: Vec<Module<'a>>,
    items: &'a [Item],
    excluded: &'a [Excluded],
    summarised: &'a [Summarised],
    dependencies: &'a [DependencyChange],
    lock_files: &'a [LockFile],
    /// Those that rules raise, which need no model.
    findings: Vec<&'a Finding>,
    estimate: &'a Estimate,
}

#[derive(Serialize)]
struct Module<'a> {
    name: &'a str,
    lines: usize,
}

pub async fn run(args: PlanArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let checkout = args.target.check_out(settings).await?;
    let prepared = review::prepare(&checkout, settings, &args.target.overrides()).await?;

    let change = &prepared.change;
    let manifest = change.manifest();
    let forecast = review::forecast(&checkout, settings, &prepared).await?;
    let plan = &forecast.plan;

    let output = PlanOutput {
        schema_version: SCHEMA_VERSION,
        strategy: plan.strategy,
        reason: &plan.reason,
        depth: forecast.depth,
        depth_reason: &forecast.depth_reason,
        files: change.files().len(),
        lines: change.lines(),
        agents: &forecast.agents,
        modules: plan.modules.iter().map(|it| Module { name: &it.name, lines: it.lines }).collect(),
        items: &manifest.items,
        excluded: &manifest.excluded,
        summarised: &manifest.summarised,
        dependencies: &prepared.dependencies.changes,
        lock_files: &prepared.dependencies.files,
        findings: prepared.dependencies.raised.iter().map(|entry| &entry.finding).collect(),
        estimate: &forecast.estimate,
    };
    print(&match args.format {
        Format::Json => serde_json::to_string_pretty(&output)?,
        Format::Text => render::printable(&output.text()),
        Format::Markdown => render::code_block("text", &output.text()),
    })?;

    prepared.gap.iter().for_each(|gap| say(&format!("warning: {}", gap.detail)));
    let Estimate { usage, stages, .. } = output.estimate;
    let known_usd = stages.iter().filter_map(|stage| stage.usage.cost_usd).sum();
    if !Spend::new(usage.tokens.total(), known_usd).fits(prepared.policy.ceilings.review) {
        say("warning: the estimate is above the review's budget (budget.max_tokens, budget.max_usd).");
    }
    Ok(Exit::Passed)
}

impl PlanOutput<'_> {
    fn text(&self) -> String {
        let items = |group| {
            let items = self.items.iter().filter(|item| item.group == group);
            items.map(|item| format!("{item}  ({})", count(item.lines, "line"))).collect()
        };
        let excluded = self.excluded.iter().map(|file| format!("{}: {}", file.path, file.reason));
        let summarised = self.summarised.iter().map(|file| format!("{}: {}", file.path, file.reason));
        let modules = self.modules.iter().map(|it| format!("{}  ({})", it.name, count(it.lines, "line")));
        let lock_files = self.lock_files.iter().map(|file| match &file.unread {
            Some(reason) => format!("{}: unread, as {reason}", file.path),
            None => format!("{}: {} changed", file.path, count(file.changes, "package")),
        });
        let findings =
            self.findings.iter().map(|it| format!("{}: {} ({})", it.location.path, it.title, it.severity));
        let lists: [(&str, Vec<String>); 7] = [
            ("Manifest", items(Group::Code)),
            ("CI and packaging", items(Group::CiAndPackaging)),
            ("Excluded", excluded.collect()),
            ("Only summarised", summarised.collect()),
            ("Lock files", lock_files.collect()),
            ("Findings of rules", findings.collect()),
            ("Modules", modules.collect()),
        ];
        let lists = lists.iter().filter(|(_, lines)| !lines.is_empty());
        let lists: String =
            lists.map(|(heading, lines)| format!("{heading}\n  {}\n\n", lines.join("\n  "))).collect();
        if self.items.is_empty() {
            let for_whom = if self.lock_files.is_empty() { "" } else { " for a model" };
            return format!("{lists}There is nothing{for_whom} to review.");
        }
        let depth = format!("Depth: {} ({})", self.depth, self.depth_reason);
        if self.depth == Depth::None {
            return format!("{lists}{depth}\nNo model would be called.");
        }
        let Estimate { model, rounds, usage, stages } = self.estimate;
        let stages: String = stages
            .iter()
            .map(|it| format!("\n  {} ({}): {}", it.stage, it.model, render::cost(&it.usage)))
            .collect();
        format!(
            "{lists}To be reviewed {} ({}), in {}\n{depth}\nPanel: {}\nEstimated cost with {model}: {}{stages}",
            render::strategy(self.strategy),
            self.reason,
            count(*rounds, "round"),
            self.agents.join(", "),
            render::cost(usage),
        )
    }
}
