//! One HTML page for a kernel: its source, its code, the rules behind that, its register pressure, its e-graph and
//! the profile of a launch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use cranelift_entity::SecondaryMap;
use egg::Id;
use serde::Serialize;

use super::explain::{Explainer, Explanation};
use super::names::{Names, words};
use super::{Subject, listing};
use crate::Result;
use crate::base::collections::Set;
use crate::base::files;
use crate::base::symbols;
use crate::codegen::emit;
use crate::codegen::extract::Item;
use crate::codegen::select::Form;
use crate::frontend::Language;
use crate::ir::Line;
use crate::optimiser::egraph::ENode;
use crate::simulation::emulator::{CodeObject, Modelling, Options};
use crate::simulation::launch::Launch;
use crate::tools::html;

const MOST_SOURCE_BYTES: u64 = 4 << 20;
/// A module can name any file as its source, and the page may be passed on. So it takes in no other kinds of file.
const SOURCES: [&str; 13] =
    ["cl", "clh", "h", "inc", "glsl", "comp", "vert", "tesc", "tese", "frag", "wgsl", "hlsl", "slang"];

#[derive(Serialize)]
struct Page<'p> {
    kernel: &'p str,
    summary: Vec<String>,
    files: Vec<File>,
    profile: Option<Profile>,
    /// Why the source is missing, or is not linked to the code.
    note: Option<String>,
    rows: Vec<Row<'p>>,
    explanations: Vec<Explanation>,
    /// Where each rule stands.
    rules: BTreeMap<&'p str, String>,
    classes: BTreeMap<usize, Class>,
}

#[derive(Serialize)]
struct Profile {
    summary: Vec<String>,
    /// The executions, busy cycles and stalls of each row that ran.
    rows: Vec<Option<[u64; 3]>>,
}

#[derive(Serialize)]
struct File {
    index: u32,
    name: String,
    lines: Vec<String>,
}

#[derive(Serialize)]
struct Row<'r> {
    /// That of a memory instruction.
    rule: Option<&'r str>,
    label: Option<String>,
    text: String,
    live: [u32; 2],
    /// Each is `FILE:LINE`, by the file's index.
    lines: BTreeSet<String>,
    explanations: Vec<usize>,
}

#[derive(Serialize)]
struct Class {
    name: String,
    facts: String,
    nodes: Vec<Member>,
}

#[derive(Serialize)]
struct Member {
    text: String,
    /// Those that are no constants.
    operands: Vec<usize>,
    chosen: bool,
}

/// `input` is the file that was compiled. The first of the launches that is the kernel's gives the profile.
pub fn page(subject: &Subject, input: &Path, launches: &[Launch]) -> Result<String> {
    let names = Names::of(subject);
    let candidates = subject.stages.candidates;
    let rules = &subject.compiler.rules;
    let explainer = Explainer::new(subject, &names);
    let mut items = subject.used();
    items.retain(|&item| !matches!(candidates.items[item].1, Form::Source { .. } | Form::Both));
    let numbers: SecondaryMap<Item, Option<usize>> =
        items.iter().zip(0..).map(|(&item, at)| (item, Some(at))).collect();
    let mut indices = BTreeSet::new();
    let row = |row: listing::Row| {
        let lines = row.origins.iter().map(|origin| origin.line).filter(|line| line.number > 0);
        indices.extend(lines.clone().map(|line| line.file));
        let lines = lines.map(|Line { file, number }| format!("{file}:{number}")).collect();
        let explanations = explainer.items(&row).into_iter().filter_map(|item| numbers[item]).collect();
        Row { rule: explainer.late_rule(&row), label: row.label, text: row.text, live: row.live, lines, explanations }
    };
    let rows: Vec<Row> = listing::rows(subject).into_iter().map(row).collect();
    let late = BTreeSet::from_iter(rows.iter().filter_map(|row| row.rule));
    let (files, note) = sources(subject, input, &indices);
    let fired = rules
        .rules
        .iter()
        .filter(|&(id, rule)| names.saturator.counts[id].matches > 0 || late.contains(&rule.name[..]));
    let page = Page {
        kernel: subject.name(),
        summary: summary(subject),
        files,
        profile: profile(subject, launches)?,
        note,
        rows,
        explanations: items.iter().map(|&item| explainer.explain(item)).collect(),
        rules: fired.map(|(id, rule)| (&rule.name[..], rules.place(id))).collect(),
        classes: classes(subject, &names, &explainer),
    };
    Ok(html::page(include_str!("page.css"), include_str!("page.js"), &page))
}

fn profile(subject: &Subject, launches: &[Launch]) -> Result<Option<Profile>> {
    let names = subject.module.kernels.iter().map(|kernel| kernel.signature.name.as_str());
    let is_its = |launch: &&Launch| {
        symbols::find(&launch.kernel, names.clone(), "kernel")
            .is_ok_and(|at| names.clone().nth(at) == Some(subject.name()))
    };
    let Some(launch) = launches.iter().find(is_its) else { return Ok(None) };
    let kernels = std::slice::from_ref(&subject.stages.compiled.kernel);
    let object = CodeObject::load(&emit::code_object(kernels, subject.module, &subject.compiler.target)?)?;
    let outcome = object.run(launch, &Options { modelling: Modelling::Profile, ..Options::default() })?;
    let profile = outcome.profile.as_ref().expect("it was asked for");
    let figures = |address: &u64| {
        let found = &profile.instructions[profile.instructions.binary_search_by_key(address, |it| it.address).ok()?];
        Some([found.executions, found.busy, found.stalls])
    };
    let cycles = format!("about {} cycles on a full processor", outcome.executed.throughput_cycles);
    let summary = [cycles].into_iter().chain(profile.summary()).chain(outcome.misses(launch)).collect();
    Ok(Some(Profile { summary, rows: object.listings()?[0].addresses.iter().map(figures).collect() }))
}

fn summary(subject: &Subject) -> Vec<String> {
    let target = &subject.compiler.target;
    let stats = &subject.stages.compiled.stats;
    let figures = [
        format!("{}, wave {}", target.name, target.wave_size),
        format!("{} instructions", stats.counts.instructions),
        format!("{} VGPRs and {} SGPRs", stats.counts.vgprs, stats.counts.sgprs),
        format!("{} waves a SIMD", stats.counts.occupancy),
        format!("{} nodes in {} classes", stats.egraph.nodes, stats.egraph.classes),
    ];
    figures.into_iter().chain(subject.stages.compiled.warning.clone()).collect()
}

fn sources(subject: &Subject, input: &Path, indices: &BTreeSet<u32>) -> (Vec<File>, Option<String>) {
    let read = |index, path: &Path| {
        let text = files::read_text(path, MOST_SOURCE_BYTES).ok()?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::to_string).collect();
        Some(File { index, name: path.display().to_string(), lines })
    };
    if indices.is_empty() {
        let is_text = Language::of(input).is_some_and(|language| language != Language::Spirv);
        let note = "The module has no source lines, so nothing here is linked to the code.".to_string();
        return (is_text.then(|| read(0, input)).flatten().into_iter().collect(), Some(note));
    }
    let mut files = Vec::new();
    let mut missing = Vec::new();
    for &index in indices {
        let name = Path::new(subject.module.files[index as usize]);
        let is_source = name.extension().is_some_and(|it| SOURCES.iter().any(|kind| it.eq_ignore_ascii_case(kind)));
        let beside = input.with_file_name(name.file_name().unwrap_or_default());
        match [name, &beside].into_iter().filter(|path| is_source && path.is_file()).find_map(|path| read(index, path))
        {
            Some(file) => files.push(file),
            None => missing.push(name.display().to_string()),
        }
    }
    (files, (!missing.is_empty()).then(|| format!("Not shown: {}.", missing.join(", "))))
}

fn classes(subject: &Subject, names: &Names, explainer: &Explainer) -> BTreeMap<usize, Class> {
    let graph = &names.saturator.graph;
    let key = |class: Id, node: &ENode| {
        let operands: BTreeSet<Id> = node.operands().iter().map(|&operand| graph.find(operand)).collect();
        (graph.find(class), node.label, operands)
    };
    let mut picks = Set::default();
    for item in subject.used() {
        for firing in subject.pick(item).into_iter().flat_map(|pick| explainer.derivations.selectors(item, pick)) {
            let firing = &names.record.firings[firing];
            picks.extend(firing.right.err().map(|choice| key(firing.class, &choice)));
        }
    }
    let is_value = |&class: &Id| graph[class].data.known.constant().is_none();
    let class = |class: Id| {
        let member = |node: &ENode| Member {
            text: names.node(node),
            operands: node.operands().iter().copied().filter(is_value).map(|it| graph.find(it).into()).collect(),
            chosen: picks.contains(&key(class, node)),
        };
        let mut nodes: Vec<_> = graph[class].iter().filter(|node| node.head().is_some()).map(member).collect();
        nodes.sort_by_key(|member| !member.chosen);
        let mut seen = BTreeSet::new();
        nodes.retain(|member| seen.insert(words(&member.text)));
        (class.into(), Class { name: names.value(class, false), facts: names.facts(class), nodes })
    };
    graph.classes().map(|class| class.id).filter(is_value).map(class).collect()
}
