//! Lists of libraries to preload, in which the agent goes first and the user's own all stay.

pub const VARIABLE: &str = "LD_PRELOAD";
/// How the agent's file name starts.
pub const AGENT_PREFIX: &str = "libsampler-";

fn entries(list: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    list.split(|byte| b": ".contains(byte)).filter(|entry| !entry.is_empty())
}

fn is_agent(entry: &[u8]) -> bool {
    let name = entry.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    name.starts_with(AGENT_PREFIX.as_bytes())
}

pub fn agent_in(list: &[u8]) -> Option<&[u8]> {
    entries(list).find(|entry| is_agent(entry))
}

pub fn users_libraries(list: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    entries(list).filter(|entry| !is_agent(entry))
}

/// The bytes of a list that has this agent, and then all but the agents of another.
pub fn with_agent<'a>(agent: &'a [u8], list: &'a [u8]) -> impl Iterator<Item = u8> + Clone {
    agent.iter().chain(users_libraries(list).flat_map(|entry| b":".iter().chain(entry))).copied()
}

/// The value of `srun --export`.
#[derive(Clone, Copy)]
pub struct SlurmExport<'a>(pub &'a [u8]);

impl<'a> SlurmExport<'a> {
    /// Commas between quotes do not split, and `NONE` ends the list.
    fn items(self) -> impl Iterator<Item = &'a [u8]> {
        let is_quote = |byte: &u8| b"'\"".contains(byte);
        let mut is_quoted = false;
        let items = self.0.split(move |byte| {
            is_quoted ^= is_quote(byte);
            *byte == b',' && !is_quoted
        });
        let bare = items.map(move |item| match item {
            [first, inner @ .., last] if is_quote(first) && first == last => inner,
            item => item,
        });
        bare.take_while(|item| !item.eq_ignore_ascii_case(b"NONE"))
    }

    pub fn has_all(self) -> bool {
        self.items().any(|item| item.eq_ignore_ascii_case(b"ALL"))
    }

    /// What the tasks would preload without the profiler, where srun's own list is `inherited`.
    /// `None` if the value does not mention it.
    pub fn preloads(self, inherited: &'a [u8]) -> Option<&'a [u8]> {
        let mentions =
            self.items().filter_map(|item| match item.strip_prefix(VARIABLE.as_bytes())? {
                [] => Some(inherited),
                rest => rest.strip_prefix(b"="),
            });
        let named = mentions.last()?;
        // With `ALL`, a variable that srun itself has outranks the one that is named.
        let is_outranked = self.has_all() && users_libraries(inherited).next().is_some();
        Some(if is_outranked { inherited } else { named })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agent_does_not_outrank_the_library_that_srun_is_to_export() {
        for (export, inherited, expected) in [
            ("ALL,LD_PRELOAD=a.so", "/libsampler-1.so", Some("a.so")),
            ("A='1,2',\"LD_PRELOAD=a.so b.so\",all", "/libsampler-1.so", Some("a.so b.so")),
            ("ALL,LD_PRELOAD=a.so", "/libsampler-1.so:c.so", Some("/libsampler-1.so:c.so")),
            ("LD_PRELOAD=a.so", "/libsampler-1.so:c.so", Some("a.so")),
            ("LD_PRELOAD", "c.so", Some("c.so")),
            ("ALL,LD_PRELOAD_64=a.so,A='x,LD_PRELOAD=b'", "", None),
            ("NONE,LD_PRELOAD=a.so", "", None),
        ] {
            let found = SlurmExport(export.as_bytes()).preloads(inherited.as_bytes());
            assert_eq!(found, expected.map(str::as_bytes), "{export}");
        }
    }
}
