//! Questions about a folded export.
//!
//! In the path `a;b`, `a` calls `b` directly. A step is a word in a function's name, or the start of
//! a marker such as `[partial`. The step `a+` is one or more frames of `a`, and `*` is any number
//! of any frames. A path may begin and end anywhere in a stack.

#[derive(Debug)]
pub struct Stacks(pub Vec<(Vec<String>, u64)>);

impl Stacks {
    pub fn parse(folded: &str) -> Self {
        let rows = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
        Self(
            rows.map(|(path, value)| {
                (path.split(';').map(String::from).collect(), value.parse().unwrap())
            })
            .collect(),
        )
    }

    pub fn total(&self) -> u64 {
        self.0.iter().map(|(_, value)| value).sum()
    }

    /// The sum over the stacks that hold this path.
    pub fn through(&self, path: &str) -> u64 {
        self.0.iter().filter(|(frames, _)| holds(frames, path)).map(|(_, value)| value).sum()
    }

    #[track_caller]
    pub fn share(&self, path: &str) -> f64 {
        assert!(self.total() > 0, "there are no stacks");
        self.through(path) as f64 / self.total() as f64
    }

    /// The path has at least this share, and no stack at all has other frames between its steps.
    #[track_caller]
    pub fn assert_share(&self, path: &str, least: f64) {
        let share = self.share(path);
        assert!(share >= least, "{path} has {share:.3}, less than {least}, in\n{self}");
        let gapped = with_gaps(path);
        let longer = self.only(|frames| holds(frames, &gapped) && !holds(frames, path));
        assert!(longer.0.is_empty(), "{path} has other frames in between in\n{longer}");
    }

    /// There are stacks, and none has the path's steps in order, however far apart.
    #[track_caller]
    pub fn assert_never(&self, path: &str) {
        assert!(self.total() > 0, "there are no stacks");
        let gapped = with_gaps(path);
        let found = self.only(|frames| holds(frames, &gapped));
        assert!(found.0.is_empty(), "{path} is in\n{found}");
    }

    pub fn only(&self, wanted: impl Fn(&[String]) -> bool) -> Self {
        Self(self.0.iter().filter(|(frames, _)| wanted(frames)).cloned().collect())
    }
}

fn with_gaps(path: &str) -> String {
    path.replace(';', ";*;")
}

fn is_named(frame: &str, name: &str) -> bool {
    match frame.starts_with('[') {
        true => name.starts_with('[') && frame.starts_with(name),
        false => frame.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name),
    }
}

fn holds(frames: &[String], path: &str) -> bool {
    // For each count of frames, whether the steps so far can end after that many.
    let mut ends = vec![true; frames.len() + 1];
    for step in path.split(';') {
        let (name, repeats) = step.strip_suffix('+').map_or((step, false), |name| (name, true));
        let mut next = vec![step == "*" && ends[0]];
        for (index, frame) in frames.iter().enumerate() {
            next.push(match step {
                "*" => next[index] || ends[index + 1],
                _ => (ends[index] || repeats && next[index]) && is_named(frame, name),
            });
        }
        ends = next;
    }
    ends.contains(&true)
}

impl std::fmt::Display for Stacks {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut rows: Vec<_> = self.0.iter().collect();
        rows.sort_by_key(|(_, value)| std::cmp::Reverse(*value));
        rows.iter().take(20).try_for_each(|(frames, value)| {
            writeln!(out, "{value:>10} {}", frames[..frames.len().min(40)].join(";"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Stacks;

    /// Each row has a bit of its own, so a sum tells which rows matched.
    const FOLDED: &str = "\
        _start;main;solve;leaf 1\n\
        _start;main;invented;solve;leaf 2\n\
        _start;main;down;down;down;leaf 4\n\
        _start;main;down;invented;down;leaf 8\n\
        [partial: no rule];Solver::relax;[OpenMP idle] 16\n";

    fn stacks() -> Stacks {
        Stacks::parse(FOLDED)
    }

    #[test]
    fn steps_are_direct_calls_unless_they_say_otherwise() {
        for (path, rows) in [
            ("main;solve", 1),
            ("main;*;solve", 1 + 2),
            ("main;*;*;solve;*;leaf;*", 1 + 2),
            ("*;_start", 1 + 2 + 4 + 8),
            ("solve;*;main", 0),
            ("main;*;main", 0),
            ("main;down;leaf", 0),
            ("down;leaf", 4 + 8),
            ("main;down+;leaf", 4),
            ("main;down+;solve", 0),
        ] {
            assert_eq!(stacks().through(path), rows, "{path}");
        }
    }

    #[test]
    fn a_step_is_a_word_of_a_function_or_the_start_of_a_marker() {
        assert_eq!(stacks().through("[partial;relax;[OpenMP idle"), 16);
        for path in ["start", "sol", "partial", "idle", "[main"] {
            assert_eq!(stacks().through(path), 0, "{path}");
        }
    }

    #[test]
    #[should_panic = "less than 0.1"]
    fn a_share_can_be_too_small() {
        stacks().assert_share("solve;leaf", 0.1);
    }

    #[test]
    #[should_panic = "main;invented;solve"]
    fn an_invented_frame_fails_a_share_that_is_large_enough() {
        stacks().assert_share("main;solve", 0.01);
    }

    #[test]
    #[should_panic = "main;leaf is in"]
    fn never_looks_across_gaps() {
        stacks().assert_never("main;leaf");
    }

    #[test]
    #[should_panic = "there are no stacks"]
    fn an_empty_export_proves_no_absence() {
        Stacks::parse("").assert_never("main");
    }
}
