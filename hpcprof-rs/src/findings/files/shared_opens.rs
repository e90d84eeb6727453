//! Every rank opens the same many files, which a parallel file system's servers pay for rank by rank.

use super::{matters, subject};
use crate::analysis::files::{Files, Traffic};
use crate::analysis::phrases::{count, duration};
use crate::analysis::seconds;
use crate::findings::{Evidence, Finding};
use anyhow::Result;

/// So many are told if their time matters here.
const SEVERAL_FILES: u64 = 32;
/// So many are told anyway: with a thousand ranks they take a metadata server over ten seconds.
const MANY_FILES: u64 = 256;

pub fn find(evidence: &Evidence) -> Result<Vec<Finding>> {
    let (analysis, ranks) = (evidence.analysis, evidence.analysis.teams.len() as u64);
    let is_worth_telling = |files: u64, opens: Traffic| {
        ranks > 1
            && (files >= MANY_FILES
                || files >= SEVERAL_FILES && matters(evidence, seconds(opens.ns)))
    };
    let mut any = analysis.file_traffic()?;
    any.retain(|&context, _| analysis.is_programs_open(context));
    let any: Traffic = any.into_values().sum();
    if !is_worth_telling(any.calls / ranks.max(1), any) {
        return Ok(Vec::new());
    }
    let files = Files::new(analysis)?;
    let shared = || files.rows.iter().filter(|row| row.opened_by_all > 0);
    let opens =
        || shared().flat_map(|row| &row.by_context).filter(|it| analysis.is_programs_open(*it.0));
    let (number, all) =
        (shared().map(|row| row.opened_by_all).sum(), opens().map(|it| *it.1).sum());
    let example = shared().rev().max_by_key(|row| row.opened_by_all);
    let Some(example) = example.filter(|_| is_worth_telling(number, all)) else {
        return Ok(Vec::new());
    };
    let culprit = analysis.main_file_caller(opens());
    let sentence = format!(
        "All {} ranks open the same {} files{}, such as {}: {} opens in {}, chiefly by {}",
        count(ranks),
        count(number),
        if shared().any(|row| row.more_files) { " or more" } else { "" },
        example.path,
        count(all.calls),
        duration(seconds(all.ns)),
        subject(culprit.as_ref()),
    );
    Ok(vec![Finding::blaming(analysis, "shared-opens", seconds(all.ns), culprit, sentence)])
}
