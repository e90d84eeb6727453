//! Here a test gets no pass while its thread has requests under way.

pub const CAN_WATCH_PASSED_TESTS: bool = false;

macro_rules! passed_test {
    ($name:ident, $positions:expr, $after:path, ($most:expr, $bytes:expr, $at:expr, $threads:path)) => {
        extern "C" fn $name() {
            let _ = ($after, $most, $bytes, $at, &$threads);
        }
    };
}
pub(crate) use passed_test;
