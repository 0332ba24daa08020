//! Packs the scripts of consecutive steps without loss.
//!
//! Most steps change the places that the step before changed. So a script is taken as a path through the
//! [nodes](super::nodes) seen so far, and is stored in two streams of bits:
//!
//! - The *path* stream has, in turn, how many tokens came as expected, and the node of the one that did not. A script
//!   that takes the same path as the last adds nothing to it.
//! - The *payload* stream has the words, which are guessed from their past, and the data.

use ahash::AHashMap;

use super::bits::{BitReader, BitWriter, width};
use super::nodes::{END, NodeKey, Nodes, TokenKind, map_bytes, section_key};
use super::predictor::RecentWords;
use crate::script::Script;
use crate::script::tokens::{Position, Token, TokenReader, TokenWriter};

/// The likeliest next byte of some data: the one that the place held there last time, or else a repeat.
#[inline]
fn guess_byte(last_data: &[u8], so_far: &[u8]) -> u8 {
    last_data
        .get(so_far.len())
        .or(so_far.last())
        .copied()
        .unwrap_or(0)
}

/// Packs one script after another.
#[derive(Debug, Default)]
pub struct ScriptPacker {
    nodes: Nodes,
    /// Each node but [`END`].
    by_key: AHashMap<NodeKey, u32>,
    recent: RecentWords,
    /// The path stream.
    path: BitWriter,
    /// How many tokens have come as expected since the last one that did not.
    as_expected: u32,
    payloads: BitWriter,
    steps: usize,
    /// The bits that each section takes, by its node.
    shares: AHashMap<u32, usize>,
}

/// The scripts that a [`ScriptPacker`] was given.
#[derive(Debug)]
pub struct PackedScripts {
    path: Box<[u64]>,
    payloads: Box<[u64]>,
    steps: usize,
    /// The bytes that each group of sections takes.
    shares: Box<[(u64, usize)]>,
}

impl ScriptPacker {
    /// Adds a script. `values` is what each of its words became, as [`ScriptReader::note_values`] gives them.
    ///
    /// # Panics
    /// If there are fewer values than words.
    ///
    /// [`ScriptReader::note_values`]: crate::ScriptReader::note_values
    pub fn push(&mut self, script: &Script, values: &[u32]) {
        self.steps += 1;
        let mut tokens = TokenReader::new(&script.0);
        let mut values = values.iter();
        // The nodes of the innermost level or section, and of the section.
        let mut parent = END;
        let mut section = END;
        // How many bits had been written when that section began.
        let mut section_start = 0;
        loop {
            let token = tokens.next();
            if matches!(token, Token::Section(_) | Token::End) {
                let bits = self.path.bits() + self.payloads.bits();
                if section != END {
                    *self.shares.entry(section).or_default() += bits - section_start;
                }
                section_start = bits;
            }
            self.go_to(NodeKey::of(token, parent));
            match token {
                Token::Word(_, xor) => {
                    let value = *values.next().expect("each word has a value");
                    let word = &mut self.nodes.current().word;
                    word.write(&mut self.payloads, xor, value, &mut self.recent);
                }
                Token::Data(_, data) => self.write_data(data),
                Token::Section(_) => {
                    section = self.nodes.current;
                    parent = section;
                }
                Token::Open(_) => parent = self.nodes.current,
                Token::Close => parent = self.nodes.list[parent as usize].key.parent,
                Token::End => return self.recent.end_script(),
            }
        }
    }

    /// Moves on to a token's node, and writes to the path only if that is not the expected one.
    #[inline]
    fn go_to(&mut self, key: NodeKey) {
        let expected = self.nodes.current().followers[0];
        if self.nodes.list[expected as usize].key == key {
            self.nodes.current = expected;
            self.as_expected += 1;
        } else {
            self.write_jump(key);
        }
    }

    /// Writes a node that was not expected: the follower before last, or another known node, or a new one.
    fn write_jump(&mut self, key: NodeKey) {
        let Self { nodes, path, .. } = self;
        path.number(std::mem::take(&mut self.as_expected));
        let known = if key.kind == TokenKind::End {
            Some(END)
        } else {
            self.by_key.get(&key).copied()
        };
        let is_earlier_follower = known == Some(nodes.current().followers[1]);
        path.put(is_earlier_follower.into(), 1);
        if !is_earlier_follower {
            path.put(known.is_some().into(), 1);
        }
        let node = match known {
            Some(node) if is_earlier_follower => node,
            Some(node) => {
                path.put(node.into(), width(nodes.list.len() as u32));
                node
            }
            None => {
                // The parent is left out. A reader needs it neither to find the node again, nor to write the token.
                path.put(key.kind as u64, TokenKind::BITS);
                path.bare(key.at.item);
                path.bare(key.at.place);
                let node = nodes.add(key);
                self.by_key.insert(key, node);
                node
            }
        };
        nodes.jump_to(node);
    }

    /// Writes the length, and then one bit for each byte that was guessed, or nine for one that was not.
    fn write_data(&mut self, data: &[u8]) {
        self.payloads.number(
            u32::try_from(data.len()).expect("the data of a packed script stays under 4 GiB"),
        );
        let last_data = self.nodes.last_data();
        for (at, &byte) in data.iter().enumerate() {
            if byte == guess_byte(last_data, &data[..at]) {
                self.payloads.put(1, 1);
            } else {
                self.payloads.put(u64::from(byte) << 1, 9);
            }
        }
        self.nodes.remember_data(data);
    }

    /// Hands over the scripts so far. [`PackedScripts::shares`] will add up the sections whose keys have the same
    /// `group`: a size for each could take as much room as the sections.
    pub fn finish(mut self, group: impl Fn(u64) -> u64) -> PackedScripts {
        // The reader expects a count after each node, the last one included.
        self.path.number(self.as_expected);
        let mut groups = std::collections::BTreeMap::<u64, usize>::new();
        for (node, bits) in self.shares {
            let key = section_key(self.nodes.list[node as usize].key.at);
            *groups.entry(group(key)).or_default() += bits;
        }
        PackedScripts {
            path: self.path.finish(),
            payloads: self.payloads.finish(),
            steps: self.steps,
            shares: groups
                .into_iter()
                .map(|(group, bits)| (group, bits / 8))
                .collect(),
        }
    }

    /// The size of the packer's memory.
    pub fn heap_bytes(&self) -> usize {
        self.nodes.heap_bytes()
            + map_bytes(&self.by_key)
            + self.recent.heap_bytes()
            + map_bytes(&self.shares)
            + self.path.heap_bytes()
            + self.payloads.heap_bytes()
    }
}

impl PackedScripts {
    /// The scripts, in order.
    pub fn unpack(&self) -> impl Iterator<Item = Script> {
        let mut path = BitReader::new(&self.path);
        let mut unpacker = Unpacker {
            nodes: Nodes::default(),
            recent: RecentWords::default(),
            as_expected: path.number(),
            path,
            payloads: BitReader::new(&self.payloads),
            out: TokenWriter::default(),
        };
        (0..self.steps).map(move |_| unpacker.script())
    }

    /// Each group of sections, and how many of the bytes are its own.
    pub fn shares(&self) -> impl Iterator<Item = (u64, usize)> {
        self.shares.iter().copied()
    }

    /// The size of all scripts.
    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.path) + size_of_val(&*self.payloads) + size_of_val(&*self.shares)
    }
}

/// Reads what a [`ScriptPacker`] wrote.
struct Unpacker<'a> {
    nodes: Nodes,
    recent: RecentWords,
    path: BitReader<'a>,
    /// How many more tokens come as expected.
    as_expected: u32,
    payloads: BitReader<'a>,
    out: TokenWriter,
}

impl Unpacker<'_> {
    /// Reads the next script.
    fn script(&mut self) -> Script {
        loop {
            if self.as_expected > 0 {
                self.as_expected -= 1;
                self.nodes.current = self.nodes.current().followers[0];
            } else {
                self.read_jump();
            }
            let node = self.nodes.current();
            let at = node.key.at;
            match node.key.kind {
                TokenKind::Word => {
                    let xor = node.word.read(&mut self.payloads, &mut self.recent);
                    self.out.word(at, xor);
                }
                TokenKind::Data => self.read_data(at),
                TokenKind::Section => self.out.push(Token::Section(section_key(at))),
                TokenKind::Open => self.out.push(Token::Open(at)),
                TokenKind::Close => self.out.push(Token::Close),
                TokenKind::End => {
                    self.recent.end_script();
                    return Script(self.out.finish());
                }
            }
        }
    }

    /// Reads what [`ScriptPacker::write_jump`] wrote, and how many tokens come as expected after it.
    fn read_jump(&mut self) {
        let Self { nodes, path, .. } = self;
        let is_earlier_follower = path.take(1) == 1;
        let node = if is_earlier_follower {
            nodes.current().followers[1]
        } else if path.take(1) == 1 {
            path.take(width(nodes.list.len() as u32)) as u32
        } else {
            let kind = TokenKind::ALL[path.take(TokenKind::BITS) as usize];
            let at = Position {
                item: path.bare(),
                place: path.bare(),
            };
            nodes.add(NodeKey {
                parent: END,
                kind,
                at,
            })
        };
        nodes.jump_to(node);
        self.as_expected = path.number();
    }

    /// Reads what [`ScriptPacker::write_data`] wrote.
    fn read_data(&mut self, at: Position) {
        let len = self.payloads.number() as usize;
        let last_data = self.nodes.last_data();
        let mut data = Vec::with_capacity(len);
        for _ in 0..len {
            let is_guessed = self.payloads.take(1) == 1;
            data.push(if is_guessed {
                guess_byte(last_data, &data)
            } else {
                self.payloads.take(8) as u8
            });
        }
        self.nodes.remember_data(&data);
        self.out.push(Token::Data(at, &data));
    }
}
