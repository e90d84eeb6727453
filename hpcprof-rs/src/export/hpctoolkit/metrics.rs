//! The metrics of `meta.db`, and the file that tells HPCToolkit's viewer how to show them.

use super::Export;
use super::image::{Image, ascii, fields};
use crate::model::{Combine, Metric, Role, Scope, Unit};

/// A way of summing values up the tree.
pub struct Propagation {
    name: &'static str,
    code: u8,
    /// Whether a context's sum counts in its parent's.
    pub passes_up: fn(Scope) -> bool,
    /// Whether a loop's own value is without the loops inside it.
    pub parts_loops: bool,
}

const fn propagation(name: &'static str, code: u8, passes_up: fn(Scope) -> bool) -> Propagation {
    Propagation { name, code, passes_up, parts_loops: false }
}

/// hpcviewer takes its exclusive columns from `lex_aware`, and Hatchet from `function`.
pub const PROPAGATIONS: [Propagation; 4] = [
    propagation("point", 1, |_| false),
    propagation("function", 3, |scope| !scope.is_frame()),
    Propagation { parts_loops: true, ..propagation("lex_aware", 0, |scope| !scope.is_frame()) },
    propagation("execution", 2, |_| true),
];

const METRIC_SIZE: u8 = 32;
const INSTANCE_SIZE: u8 = 16;
const SUMMARY_SIZE: u8 = 24;
const PROPAGATION_SIZE: u8 = 16;
/// A summary combines each thread's value as it is.
const IDENTITY: &str = "$$";

/// The format's code for a way of combining threads, and its viewer's title for it.
fn statistic(metric: &Metric) -> (u16, &'static str) {
    match metric.combine {
        Combine::Sum => (0, "Sum"),
        Combine::Max => (2, "Max"),
    }
}

/// Identifies a metric's values in one propagation, in a thread as in the summary.
pub fn value_id(metric: usize, propagation: usize) -> u16 {
    (metric * PROPAGATIONS.len() + propagation) as u16
}

/// Hatchet calls `CPUTIME`, `REALTIME` and `cycles` all "time", so only `cpu` gets such a name.
fn name(metric: &Metric) -> String {
    let name = match metric.name.as_str() {
        _ if metric.role == Role::CpuTime => "CPUTIME",
        name if name.eq_ignore_ascii_case("cycles") => "cpu-cycles",
        name => name,
    };
    let unit =
        if metric.unit == Unit::Nanoseconds { Some("sec") } else { metric.counted.as_deref() };
    unit.map_or(name.into(), |unit| format!("{name} ({unit})"))
}

fn description(metric: &Metric) -> String {
    let own = if metric.description.is_empty() { &metric.name } else { &metric.description };
    metric.caveat.as_ref().map_or(own.clone(), |caveat| format!("{own} ({caveat})"))
}

/// Adds the descriptions, and returns the section's header.
pub fn describe(export: &Export, image: &mut Image) -> Vec<u8> {
    let described = PROPAGATIONS.map(|it| fields![image.string(it.name), u64::from(it.code)]);
    let (first, count) = (image.put(&described.concat()), PROPAGATIONS.len() as u16);
    let identity = image.string(IDENTITY);
    let mut metrics = Vec::new();
    for (position, &metric) in export.metrics.iter().enumerate() {
        let (combine, _) = statistic(&export.profile.metrics[metric]);
        let (mut instances, mut summaries) = (Vec::new(), Vec::new());
        for index in 0..PROPAGATIONS.len() {
            let propagation = first + index as u64 * u64::from(PROPAGATION_SIZE);
            let id = value_id(position, index);
            instances.extend(fields![propagation, u64::from(id)]);
            summaries.extend(fields![propagation, identity, combine, id, 0_u32]);
        }
        let name = image.string(&name(&export.profile.metrics[metric]));
        let (instances, summaries) = (image.put(&instances), image.put(&summaries));
        metrics.extend(fields![name, instances, summaries, count, count, 0_u32]);
    }
    let (metrics, length) = (image.put(&metrics), export.metrics.len() as u32);
    let sizes = fields![METRIC_SIZE, INSTANCE_SIZE, SUMMARY_SIZE, 0_u8];
    [fields![metrics, length], sizes, fields![first, count, PROPAGATION_SIZE]].concat()
}

/// `metrics/default.yaml`: an inclusive and an exclusive column for each metric.
pub fn taxonomy(export: &Export) -> String {
    let (mut inputs, mut roots) = (String::new(), String::new());
    for (position, &id) in export.metrics.iter().enumerate() {
        let metric = &export.profile.metrics[id];
        // A JSON string is a YAML string.
        let quoted = |text: &str| serde_json::Value::from(ascii(text));
        let (name, description) = (name(metric), description(metric));
        let (name, description) = (quoted(&name), quoted(&description));
        let (combine, (_, variant)) = (metric.combine.describe(), statistic(metric));
        for scope in ["execution", "function", "lex_aware"] {
            inputs += &format!(
                "- &{scope}{position} \
                 {{metric: {name}, scope: {scope}, formula: {IDENTITY}, combine: {combine}}}\n"
            );
        }
        roots += &format!(
            "- name: {name}
  description: {description}
  variants:
    {variant}:
      render: [number, percent]
      formula:
        inclusive:
          standard: *execution{position}
        exclusive:
          custom: *lex_aware{position}
          standard: *function{position}
"
        );
    }
    format!("version: 0\ninputs:\n{inputs}roots:\n{roots}")
}
