//! Source files that were not found at the time of the merge.

use crate::model::Profile;
use crate::symbolize::Search;

impl Profile {
    /// Looks for the sources that were missing when the database was written.
    pub fn add_missing_sources(&mut self, search: &Search) {
        for id in self.files.ids().filter(|&id| self.details.sources[id].is_none()) {
            let text = search.source(&mut self.files[id], self.start_unix_ns);
            self.details.added_sources.extend(text.map(|text| (id, text)));
        }
    }
}
