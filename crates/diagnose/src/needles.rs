//! Finds which of some thousand fixed strings occur in a text.
//!
//! An Aho-Corasick automaton does this too, but each byte waits for a look-up in a table too large for the cache.
//! Here every few bytes a word is hashed, independently of the others. A string long enough to cover one such word,
//! wherever it starts, is filed under each word that it might show there.

/// Setting this bit makes letters lower case. Other bytes that it merges are told apart on comparison.
const FOLD_CASE: u64 = u64::from_le_bytes([0x20; 8]);

/// The length that the shorter of the two tables needs.
pub const SHORTEST: usize = Short::SHORTEST;

pub struct Needle {
    /// At least [`SHORTEST`] bytes.
    pub text: Vec<u8>,
    pub ignores_case: bool,
}

pub struct Needles {
    needles: Vec<Needle>,
    long: Long,
    short: Short,
}

// A fuller filter costs more in false hits than a larger one does in cache misses.
type Long = Table<8, 4, 16384>;
type Short = Table<4, 2, 2048>;

/// Hashes `WIDTH` bytes at every `STRIDE`th position.
struct Table<const WIDTH: usize, const STRIDE: usize, const SLOTS: usize> {
    /// Bits for each hash, in slots of 64.
    filter: [u64; SLOTS],
    buckets: Vec<Vec<Filed>>,
}

#[derive(Clone)]
struct Filed {
    hash: u64,
    needle: usize,
    /// Where in the needle the word is.
    offset: usize,
    /// The needle's first byte, which rules out most needles that merely end alike.
    first: u8,
}

impl Needles {
    pub fn new(needles: Vec<Needle>) -> Self {
        let (mut long, mut short) = (Table::new(), Table::new());
        for (index, needle) in needles.iter().enumerate() {
            if needle.text.len() >= Long::SHORTEST {
                long.insert(index, &needle.text);
            } else {
                short.insert(index, &needle.text);
            }
        }
        Self { needles, long, short }
    }

    /// Fills `found` with each occurrence in `text`: the needle's position in the list, and its own in the text.
    pub fn find(&self, text: &[u8], found: &mut Vec<(usize, usize)>) {
        found.clear();
        self.long.find(&self.needles, text, found);
        self.short.find(&self.needles, text, found);
        found.sort_unstable();
    }
}

impl<const WIDTH: usize, const STRIDE: usize, const SLOTS: usize> Table<WIDTH, STRIDE, SLOTS> {
    const SHORTEST: usize = WIDTH + STRIDE - 1;

    fn new() -> Self {
        Self { filter: [0; SLOTS], buckets: vec![Vec::new(); SLOTS] }
    }

    fn hash(word: &[u8]) -> u64 {
        let mut bytes = [0; 8];
        bytes[..WIDTH].copy_from_slice(word);
        (u64::from_le_bytes(bytes) | FOLD_CASE).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    /// The slot of a hash, and its bits there.
    fn place(hash: u64) -> (usize, u64) {
        // The few short needles leave their filter nearly empty with one.
        let second = if WIDTH == 8 { 1 << ((hash >> 40) & 63) } else { 0 };
        ((hash >> (64 - SLOTS.ilog2())) as usize, 1 << ((hash >> 46) & 63) | second)
    }

    fn insert(&mut self, needle: usize, text: &[u8]) {
        // Messages start alike (`NCCL INFO`, `Failed to`), so their last words are the rarer ones.
        for (offset, word) in text.windows(WIDTH).enumerate().rev().take(STRIDE) {
            let hash = Self::hash(word);
            let (slot, bits) = Self::place(hash);
            self.filter[slot] |= bits;
            self.buckets[slot].push(Filed { hash, needle, offset, first: text[0] });
        }
    }

    fn find(&self, needles: &[Needle], text: &[u8], found: &mut Vec<(usize, usize)>) {
        let mut rest = text;
        while let Some(word) = rest.get(..WIDTH) {
            let hash = Self::hash(word);
            let (slot, bits) = Self::place(hash);
            if self.filter[slot] & bits == bits {
                self.confirm(hash, needles, text, text.len() - rest.len(), found);
            }
            rest = &rest[STRIDE..];
        }
    }

    #[cold]
    fn confirm(&self, hash: u64, needles: &[Needle], text: &[u8], at: usize, found: &mut Vec<(usize, usize)>) {
        for filed in self.buckets[Self::place(hash).0].iter().filter(|filed| filed.hash == hash) {
            if let Some(start) = at.checked_sub(filed.offset)
                && text[start].eq_ignore_ascii_case(&filed.first)
                && needles[filed.needle].starts(&text[start..])
            {
                found.push((filed.needle, start));
            }
        }
    }
}

impl Needle {
    fn starts(&self, text: &[u8]) -> bool {
        let start = &text[..text.len().min(self.text.len())];
        if self.ignores_case { start.eq_ignore_ascii_case(&self.text) } else { start == self.text }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn agrees_with_a_plain_search(
            text in "[abA@`]{20,90}",
            cuts in prop::collection::vec((0..90usize, SHORTEST..20, any::<bool>(), any::<bool>()), 1..12),
        ) {
            let needles = || cuts.iter().map(|&(start, length, ignores_case, is_changed)| {
                let cut = &text[start.min(text.len() - length)..][..length];
                let cut = if is_changed { cut.to_lowercase().replacen('@', "`", 1) } else { cut.to_string() };
                Needle { text: cut.into(), ignores_case }
            });
            let mut expected = Vec::new();
            for (index, needle) in needles().enumerate() {
                let fold = |bytes: &[u8]| if needle.ignores_case { bytes.to_ascii_lowercase() } else { bytes.to_vec() };
                let windows = text.as_bytes().windows(needle.text.len()).enumerate();
                expected.extend(windows.filter(|(_, window)| fold(window) == fold(&needle.text)).map(|(at, _)| (index, at)));
            }
            let mut found = Vec::new();
            Needles::new(needles().collect()).find(text.as_bytes(), &mut found);
            prop_assert_eq!(found, expected);
        }
    }
}
