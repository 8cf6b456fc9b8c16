//! Names: the text of atoms, functors, strings and variables.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use dashmap::DashMap;
use indexmap::IndexSet;
use parking_lot::RwLock;

/// A piece of text that is cheap to copy, compare and hash.
///
/// Names in a program's source are interned, so agents on different cores share them without
/// touching a counter. Names made while running are counted, and freed with their last use.
#[derive(Clone)]
pub struct Symbol(Storage);

#[derive(Clone)]
enum Storage {
    Interned(&'static Name),
    Counted(Arc<Name>),
}

#[doc(hidden)]
pub struct Name {
    hash: u32,
    /// The first byte, or zero. It tells most names from those that the engine treats specially.
    initial: u8,
    text: Cow<'static, str>,
}

impl Name {
    #[doc(hidden)]
    pub const fn fixed(text: &'static str) -> Self {
        Self { hash: fnv(text), initial: initial(text), text: Cow::Borrowed(text) }
    }

    fn owned(text: String) -> Self {
        Self { hash: fnv(&text), initial: initial(&text), text: Cow::Owned(text) }
    }
}

const fn initial(text: &str) -> u8 {
    if let [first, ..] = text.as_bytes() { *first } else { 0 }
}

/// FNV-1a, because it has to run at compile time.
const fn fnv(text: &str) -> u32 {
    let (mut hash, mut rest) = (0x811c_9dc5_u32, text.as_bytes());
    while let [byte, tail @ ..] = rest {
        hash = (hash ^ *byte as u32).wrapping_mul(0x0100_0193);
        rest = tail;
    }
    hash
}

/// The symbol for a string literal, at no run-time cost.
#[doc(hidden)]
#[macro_export]
macro_rules! __symbol {
    ($text:expr) => {{
        static NAME: $crate::term::Name = $crate::term::Name::fixed($text);
        $crate::term::Symbol::fixed(&NAME)
    }};
}

impl Symbol {
    /// A symbol that lives as long as it is used.
    pub fn new(text: impl Into<String>) -> Self {
        Self(Storage::Counted(Arc::new(Name::owned(text.into()))))
    }

    /// A symbol that lives for ever. Only for text whose amount the operator controls.
    pub fn intern(text: &str) -> Self {
        static NAMES: LazyLock<DashMap<&'static str, &'static Name>> = LazyLock::new(DashMap::new);
        let known = NAMES.get(text).map(|name| *name);
        Self::fixed(known.unwrap_or_else(|| {
            let name: &'static Name = Box::leak(Box::new(Name::owned(text.to_owned())));
            *NAMES.entry(&name.text).or_insert(name)
        }))
    }

    #[doc(hidden)]
    pub const fn fixed(name: &'static Name) -> Self {
        Self(Storage::Interned(name))
    }

    #[inline(always)]
    pub(crate) fn is_counted(&self) -> bool {
        matches!(self.0, Storage::Counted(_))
    }

    #[inline]
    fn name(&self) -> &Name {
        match &self.0 {
            Storage::Interned(name) => name,
            Storage::Counted(name) => name,
        }
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.name().text
    }

    #[inline]
    pub(crate) fn fingerprint(&self) -> u32 {
        self.name().hash
    }

    #[inline]
    pub(crate) fn initial(&self) -> u8 {
        self.name().initial
    }
}

impl PartialEq for Symbol {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let (this, other) = (self.name(), other.name());
        std::ptr::eq(this, other) || (this.hash == other.hash && this.text == other.text)
    }
}

impl Eq for Symbol {}

impl Hash for Symbol {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.fingerprint());
    }
}

impl Ord for Symbol {
    fn cmp(&self, other: &Self) -> Ordering {
        let (this, other) = (self.name(), other.name());
        if std::ptr::eq(this, other) { Ordering::Equal } else { this.text.cmp(&other.text) }
    }
}

impl PartialOrd for Symbol {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<&str> for Symbol {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Symbol {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// The contents of a string. Unlike a [`Symbol`] it is one word, which keeps a term to two.
#[derive(Clone)]
pub struct Text(Arc<Name>);

impl Text {
    pub(super) fn new(text: String) -> Self {
        Self(Arc::new(Name::owned(text)))
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    pub(super) fn fingerprint(&self) -> u32 {
        self.0.hash
    }

    pub(super) fn into_symbol(self) -> Symbol {
        Symbol(Storage::Counted(self.0))
    }
}

/// A logic variable: a numbered slot, and the name that it has in the source.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub(crate) slot: u32,
    name: u32,
}

/// Variable names serve printing alone, so past this many, or this long, they print as `_`.
const MAX_VARIABLE_NAMES: usize = 65_536;
const MAX_VARIABLE_NAME_BYTES: usize = 64;
const UNNAMED: u32 = u32::MAX;

static VARIABLE_NAMES: LazyLock<RwLock<IndexSet<String>>> = LazyLock::new(RwLock::default);

impl Variable {
    pub(crate) const fn unnamed(slot: u32) -> Self {
        Self { slot, name: UNNAMED }
    }

    pub(crate) fn named(slot: u32, name: &str) -> Self {
        let mut names = VARIABLE_NAMES.write();
        let fits = names.len() < MAX_VARIABLE_NAMES && name.len() <= MAX_VARIABLE_NAME_BYTES;
        let index = match names.get_index_of(name) {
            None if fits && !name.is_empty() => Some(names.insert_full(name.to_owned()).0),
            known => known,
        };
        Self { slot, name: index.map_or(UNNAMED, |index| index as u32) }
    }

    /// The same variable in another slot.
    #[inline]
    pub(crate) fn at(self, slot: u32) -> Self {
        Self { slot, ..self }
    }

    /// The name in the source, if it had one.
    pub fn name(self) -> Option<String> {
        let names = VARIABLE_NAMES.read();
        names.get_index(self.name as usize).cloned()
    }
}
