pub mod handler;

use super::system::{self, syscall};
use handler::rule_cache::TABLE;

/// Makes sure that no insertion faults. A `fork` would write-protect the table until each page had
/// been copied, so a child gets an empty one instead.
pub fn prepare_cache() {
    let (start, len, page) = (TABLE.as_ptr() as usize, size_of_val(&TABLE), system::page_size());
    let first_whole = start.next_multiple_of(page);
    let whole_len = (start + len - first_whole) & !(page - 1);
    // SAFETY: the table is a writable static, and any of its entries may be zeros.
    unsafe {
        let _ = syscall!(SYS_madvise, first_whole, whole_len, libc::MADV_WIPEONFORK);
        system::touch_pages(start, len);
    }
}
