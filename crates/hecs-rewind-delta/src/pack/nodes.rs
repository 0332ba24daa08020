//! The graph of the places that scripts have visited, which packing and unpacking both build as they go.
//!
//! Each token that has been seen is a *node*, whatever its payload was. A node remembers the nodes that came after it,
//! and enough of its payloads to guess the next.

use ahash::AHashMap;

use super::predictor::WordPredictor;
use crate::script::tokens::{Position, Token};

/// The node of `Token::End`, which is also where each script starts from.
pub(super) const END: u32 = 0;

/// How much of a place's data is remembered, to guess its next.
const REMEMBERED_BYTES: usize = 256;

/// The variants of [`Token`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum TokenKind {
    End,
    Section,
    Word,
    Data,
    Open,
    Close,
}

impl TokenKind {
    /// Each at the index of its discriminant, which is what is stored.
    pub const ALL: [Self; 6] = [
        Self::End,
        Self::Section,
        Self::Word,
        Self::Data,
        Self::Open,
        Self::Close,
    ];

    /// How many bits a stored kind takes.
    pub const BITS: u32 = 3;
}

/// What tells one node from another: a token without its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct NodeKey {
    /// The node of the section or level that it lies in. Unpacking has no use for it.
    pub parent: u32,
    pub kind: TokenKind,
    /// For a section, the two halves of its key. [`section_key`] joins them again.
    pub at: Position,
}

impl NodeKey {
    #[inline]
    pub fn of(token: Token<'_>, parent: u32) -> Self {
        let (parent, kind, at) = match token {
            Token::End => (END, TokenKind::End, Position::default()),
            Token::Section(key) => {
                let halves = Position {
                    item: (key >> 32) as u32,
                    place: key as u32,
                };
                (END, TokenKind::Section, halves)
            }
            Token::Word(at, _) => (parent, TokenKind::Word, at),
            Token::Data(at, _) => (parent, TokenKind::Data, at),
            Token::Open(at) => (parent, TokenKind::Open, at),
            Token::Close => (parent, TokenKind::Close, Position::default()),
        };
        Self { parent, kind, at }
    }
}

/// The key of a section, from the `at` of its node.
pub(super) fn section_key(at: Position) -> u64 {
    u64::from(at.item) << 32 | u64::from(at.place)
}

/// One token that some script has had.
#[derive(Debug)]
pub(super) struct Node {
    pub key: NodeKey,
    /// The last two nodes that came after this one, the later first. That one is expected to come again.
    pub followers: [u32; 2],
    /// Only the node of a word uses it.
    pub word: WordPredictor,
}

/// All nodes so far. A node is named by its index in `list`.
#[derive(Debug)]
pub(super) struct Nodes {
    pub list: Vec<Node>,
    /// The node of the token that was last written or read.
    pub current: u32,
    /// The start of each data node's last data.
    data: AHashMap<u32, Vec<u8>>,
    /// The length of all those together.
    data_bytes: usize,
}

impl Default for Nodes {
    fn default() -> Self {
        let end = Node {
            key: NodeKey::of(Token::End, END),
            followers: [END; 2],
            word: WordPredictor::default(),
        };
        Self {
            list: vec![end],
            current: END,
            data: AHashMap::default(),
            data_bytes: 0,
        }
    }
}

impl Nodes {
    #[inline]
    pub fn current(&mut self) -> &mut Node {
        &mut self.list[self.current as usize]
    }

    /// Adds a node, and returns its index.
    pub fn add(&mut self, key: NodeKey) -> u32 {
        // Most new nodes are a passing change, after which the script goes on as it would have.
        let followers = self.current().followers;
        self.list.push(Node {
            key,
            followers,
            word: WordPredictor::default(),
        });
        self.list.len() as u32 - 1
    }

    /// Goes to another node than the expected one, and expects that one the next time.
    pub fn jump_to(&mut self, node: u32) {
        let followers = &mut self.current().followers;
        *followers = [node, followers[0]];
        self.current = node;
    }

    /// The start of the data that the current node had last, if it has had any.
    pub fn last_data(&self) -> &[u8] {
        self.data.get(&self.current).map_or(&[], Vec::as_slice)
    }

    pub fn remember_data(&mut self, data: &[u8]) {
        let start = data[..data.len().min(REMEMBERED_BYTES)].to_vec();
        self.data_bytes += start.len();
        if let Some(old) = self.data.insert(self.current, start) {
            self.data_bytes -= old.len();
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.list.capacity() * size_of::<Node>() + map_bytes(&self.data) + self.data_bytes
    }
}

/// The memory of a hash map, less what its values own.
pub(super) fn map_bytes<K, V>(map: &AHashMap<K, V>) -> usize {
    // A hash table has a byte and a slot for each entry, and an eighth of them to spare.
    map.capacity() * (size_of::<(K, V)>() + 1) * 8 / 7
}
