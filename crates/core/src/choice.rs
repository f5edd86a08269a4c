//! Enums whose values are words.

use strum::VariantArray;

/// Any enum that derives `IntoStaticStr` and `VariantArray`.
pub trait Choice: Copy + Into<&'static str> + VariantArray {
    /// In any letter case.
    fn from_word(word: &str) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|choice| choice.word().eq_ignore_ascii_case(word.trim()))
    }

    fn word(self) -> &'static str {
        self.into()
    }

    fn words() -> Vec<&'static str> {
        Self::VARIANTS.iter().map(|choice| choice.word()).collect()
    }
}

impl<T: Copy + Into<&'static str> + VariantArray> Choice for T {}
