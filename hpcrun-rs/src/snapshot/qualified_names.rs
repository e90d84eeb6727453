//! Before 3.11, Python's code knows only its plain name. The classes and functions around it are
//! read from its source, while that is still the source that ran.

use libsampler::profile::{Frame, NamedFrame, Track};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

const LARGEST_SOURCE_BYTES: u64 = 4 << 20;
/// A process waits at its exit for this, and its files may be on a slow file system.
const MOST_TIME: Duration = Duration::from_millis(500);

/// From each line on, the prefix of what is defined there.
type Prefixes = Vec<(u32, Arc<str>)>;

/// The processes of a node run the same files, so each is read once.
#[derive(Default)]
pub struct QualifiedNames(HashMap<Arc<str>, (SystemTime, Prefixes)>);

impl QualifiedNames {
    pub fn apply(&mut self, tracks: &mut [Track], start_unix_ns: u64) {
        let mut by_file = BTreeMap::<_, Vec<&mut Arc<NamedFrame>>>::new();
        for node in tracks.iter_mut().flat_map(|track| &mut track.nodes) {
            if let Frame::Named(frame) = &mut node.frame
                && let Some(file) = frame.file.clone().filter(|file| file.starts_with('/'))
                && &*frame.name != "<module>"
            {
                // The user's own files go first.
                by_file.entry((file.contains("/lib/python"), file)).or_default().push(frame);
            }
        }
        let (deadline, start) =
            (Instant::now() + MOST_TIME, UNIX_EPOCH + Duration::from_nanos(start_unix_ns));
        for ((_, file), frames) in by_file {
            if Instant::now() < deadline {
                self.refresh(&file, start);
            }
            let Some((_, prefixes)) = self.0.get(&file) else { continue };
            for frame in frames {
                let earlier = prefixes.partition_point(|it| it.0 <= frame.first_line);
                if let Some((_, prefix)) = prefixes[..earlier].last().filter(|it| !it.1.is_empty())
                {
                    Arc::make_mut(frame).name = format!("{prefix}{}", frame.name).into();
                }
            }
        }
    }

    /// An edit after the process started says nothing of the code that it runs.
    fn refresh(&mut self, file: &Arc<str>, start: SystemTime) -> Option<()> {
        let status = std::fs::metadata(&**file).ok()?;
        let modified = status.modified().ok().filter(|&modified| modified <= start)?;
        let is_known = self.0.get(file).is_some_and(|it| it.0 == modified);
        if !is_known && status.is_file() && status.len() <= LARGEST_SOURCE_BYTES {
            let source = std::fs::read(&**file).ok()?;
            self.0.insert(file.clone(), (modified, prefixes(&String::from_utf8_lossy(&source))));
        }
        Some(())
    }
}

fn prefixes(source: &str) -> Prefixes {
    let (mut found, mut scopes) = (Prefixes::new(), Vec::<(usize, Arc<str>)>::new());
    let mut lexer = Lexer::default();
    for (number, line) in (1..).zip(source.lines()) {
        let code = line.trim_start();
        if lexer.is_between_statements() && !code.is_empty() && !code.starts_with('#') {
            let indent = line.len() - code.len();
            scopes.retain(|&(outer, _)| outer < indent);
            let prefix = scopes.last().map(|it| it.1.clone()).unwrap_or_default();
            let mut words = code.split(|it: char| !it.is_alphanumeric() && it != '_');
            let mut word = || words.find(|word| !word.is_empty() && *word != "async");
            let starts_with_word = code.starts_with(char::is_alphabetic);
            match (word().filter(|_| starts_with_word), word()) {
                (Some("def"), Some(name)) => {
                    scopes.push((indent, format!("{prefix}{name}.<locals>.").into()));
                }
                (Some("class"), Some(name)) => {
                    scopes.push((indent, format!("{prefix}{name}.").into()))
                }
                _ => {}
            }
            if found.last().is_none_or(|it| it.1 != prefix) {
                found.push((number, prefix));
            }
        }
        lexer.pass(line.as_bytes());
    }
    found
}

/// Knows just enough to tell where a statement starts.
#[derive(Default)]
struct Lexer {
    brackets: u32,
    /// What ends the string that is open.
    quote: Option<&'static [u8]>,
    is_continued: bool,
}

impl Lexer {
    fn is_between_statements(&self) -> bool {
        self.brackets == 0 && self.quote.is_none() && !self.is_continued
    }

    fn pass(&mut self, mut rest: &[u8]) {
        const QUOTES: [&[u8]; 4] = [b"\"\"\"", b"'''", b"\"", b"'"];
        self.is_continued = false;
        while let [first, others @ ..] = rest {
            let opened = || QUOTES.into_iter().find(|quote| rest.starts_with(quote));
            let quote = self.quote.map_or_else(opened, |it| rest.starts_with(it).then_some(it));
            rest = others;
            match (first, quote, self.quote) {
                (_, Some(quote), open) => {
                    self.quote = open.is_none().then_some(quote);
                    rest = &rest[quote.len() - 1..];
                }
                (b'\\', ..) => {
                    self.is_continued = rest.is_empty();
                    rest = rest.get(1..).unwrap_or_default();
                }
                (_, _, Some(_)) => {}
                (b'#', ..) => return,
                (b'(' | b'[' | b'{', ..) => self.brackets += 1,
                (b')' | b']' | b'}', ..) => self.brackets = self.brackets.saturating_sub(1),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_statements_open_and_close_scopes() {
        let source = "class A:\n  '''\ndef no():\n'''\n  @d(1,\n2)\n  async def f(s):  # (\n    x = '(\\'' + \\\n1\n\n  def g(s): pass\ny = 1\n";
        let found = super::prefixes(source);
        let found = Vec::from_iter(found.iter().map(|(line, prefix)| (*line, &**prefix)));
        assert_eq!(found, [(1, ""), (2, "A."), (8, "A.f.<locals>."), (11, "A."), (12, "")]);
    }
}
