//! Strings without an allocator.

use core::ffi::CStr;

/// Up to `N - 1` bytes, always followed by NUL. What does not fit is cut.
pub struct Text<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Text<N> {
    pub const fn new() -> Self {
        Self { bytes: [0; N], len: 0 }
    }

    pub fn of(bytes: impl IntoIterator<Item = u8>) -> Self {
        let mut text = Self::new();
        text.extend(bytes);
        text
    }

    pub fn extend(&mut self, bytes: impl IntoIterator<Item = u8>) {
        self.fill(|room| room.iter_mut().zip(bytes).map(|(slot, byte)| *slot = byte).count());
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.extend(bytes.iter().copied());
    }

    /// Lets `write` add bytes and say how many.
    pub fn fill(&mut self, write: impl FnOnce(&mut [u8]) -> usize) {
        self.len += write(&mut self.bytes[self.len..N - 1]);
    }

    pub fn truncate(&mut self, len: usize) {
        let len = len.min(self.len);
        self.bytes[len..self.len].fill(0);
        self.len = len;
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}
