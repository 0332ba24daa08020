//! Packs the scripts of consecutive steps without loss.
//!
//! Most steps change the places that the step before changed. So each place that has been seen is a *node*, which
//! remembers the nodes that came after it. A script that takes the remembered way costs one count for all of it, and
//! what remains is the words, which are guessed from their past, and the data.

use ahash::AHashMap;

use super::bits::{Reader, Writer, width};
use super::guess::{Guess, Recent};
use crate::script::Script;
use crate::script::tokens::{At, Token, TokenWriter, Tokens};

/// The node of `Token::End`, which is also where each script starts from.
const END: u32 = 0;

/// How much of a place's data is remembered, to guess its next.
const REMEMBERED_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    End,
    Section,
    Word,
    Data,
    Open,
    Close,
}

const KINDS: [Kind; 6] = [
    Kind::End,
    Kind::Section,
    Kind::Word,
    Kind::Data,
    Kind::Open,
    Kind::Close,
];
const KIND_BITS: u32 = 3;

/// A token without its payload. A section's key fills both halves of `at`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Name {
    /// The node of the section or level that it lies in. Unpacking has no use for it.
    parent: u32,
    kind: Kind,
    at: At,
}

impl Name {
    #[inline]
    fn of(token: Token<'_>, parent: u32) -> Self {
        let (parent, kind, at) = match token {
            Token::End => (END, Kind::End, At::default()),
            Token::Section(key) => (
                END,
                Kind::Section,
                At {
                    item: (key >> 32) as u32,
                    place: key as u32,
                },
            ),
            Token::Word(at, _) => (parent, Kind::Word, at),
            Token::Data(at, _) => (parent, Kind::Data, at),
            Token::Open(at) => (parent, Kind::Open, at),
            Token::Close => (parent, Kind::Close, At::default()),
        };
        Self { parent, kind, at }
    }
}

#[derive(Debug)]
struct Node {
    name: Name,
    /// The last two nodes that came after this one, the later first.
    followers: [u32; 2],
    word: Guess,
}

/// What packing and unpacking both know.
#[derive(Debug)]
struct Nodes {
    list: Vec<Node>,
    current: u32,
    /// The start of each data node's last data.
    data: AHashMap<u32, Vec<u8>>,
    data_bytes: usize,
}

impl Default for Nodes {
    fn default() -> Self {
        let end = Node {
            name: Name::of(Token::End, END),
            followers: [END; 2],
            word: Guess::default(),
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
    fn current(&mut self) -> &mut Node {
        &mut self.list[self.current as usize]
    }

    /// Adds a node. Most are a passing change, after which the script goes on as it would have.
    fn add(&mut self, name: Name) -> u32 {
        let followers = self.current().followers;
        self.list.push(Node {
            name,
            followers,
            word: Guess::default(),
        });
        self.list.len() as u32 - 1
    }

    /// Goes to another node than the expected one.
    fn turn_to(&mut self, node: u32) {
        let followers = &mut self.current().followers;
        *followers = [node, followers[0]];
        self.current = node;
    }

    fn last_data(&self) -> &[u8] {
        self.data.get(&self.current).map_or(&[], Vec::as_slice)
    }

    fn remember_data(&mut self, data: &[u8]) {
        let start = data[..data.len().min(REMEMBERED_BYTES)].to_vec();
        self.data_bytes += start.len();
        self.data_bytes -= self
            .data
            .insert(self.current, start)
            .map_or(0, |old| old.len());
    }
}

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
    by_name: AHashMap<Name, u32>,
    recent: Recent,
    /// Where the scripts leave the expected way.
    turns: Writer,
    /// How many tokens have come as expected since the last turn.
    straight: u32,
    payloads: Writer,
    steps: usize,
    /// The bits that each section takes, by its node.
    shares: AHashMap<u32, usize>,
}

/// The scripts that a [`ScriptPacker`] was given.
#[derive(Debug)]
pub struct PackedScripts {
    turns: Box<[u64]>,
    payloads: Box<[u64]>,
    steps: usize,
    /// The bytes that each group of sections takes.
    shares: Box<[(u64, usize)]>,
}

fn section_key(at: At) -> u64 {
    u64::from(at.item) << 32 | u64::from(at.place)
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
        let (mut tokens, mut values) = (Tokens::new(&script.0), values.iter());
        let (mut parent, mut section, mut section_start) = (END, END, 0);
        loop {
            let token = tokens.next();
            if matches!(token, Token::Section(_) | Token::End) {
                let bits = self.turns.bits() + self.payloads.bits();
                if section != END {
                    *self.shares.entry(section).or_default() += bits - section_start;
                }
                section_start = bits;
            }
            self.go_to(Name::of(token, parent));
            match token {
                Token::Word(_, xor) => {
                    let value = *values.next().expect("each word has a value");
                    self.nodes.current().word.write(
                        &mut self.payloads,
                        xor,
                        value,
                        &mut self.recent,
                    );
                }
                Token::Data(_, data) => self.write_data(data),
                Token::Section(_) => (parent, section) = (self.nodes.current, self.nodes.current),
                Token::Open(_) => parent = self.nodes.current,
                Token::Close => parent = self.nodes.list[parent as usize].name.parent,
                Token::End => return self.recent.end_script(),
            }
        }
    }

    #[inline]
    fn go_to(&mut self, name: Name) {
        let expected = self.nodes.current().followers[0];
        if self.nodes.list[expected as usize].name == name {
            self.nodes.current = expected;
            self.straight += 1;
        } else {
            self.write_turn(name);
        }
    }

    /// A turn leads to the follower before last, or to another known node, or to a new one.
    fn write_turn(&mut self, name: Name) {
        let Self { nodes, turns, .. } = self;
        turns.number(std::mem::take(&mut self.straight));
        let known = if name.kind == Kind::End {
            Some(END)
        } else {
            self.by_name.get(&name).copied()
        };
        let is_earlier_follower = known == Some(nodes.current().followers[1]);
        turns.put(is_earlier_follower.into(), 1);
        if !is_earlier_follower {
            turns.put(known.is_some().into(), 1);
        }
        let node = match known {
            Some(node) if is_earlier_follower => node,
            Some(node) => {
                turns.put(node.into(), width(nodes.list.len() as u32));
                node
            }
            None => {
                turns.put(name.kind as u64, KIND_BITS);
                turns.bare(name.at.item);
                turns.bare(name.at.place);
                let node = nodes.add(name);
                self.by_name.insert(name, node);
                node
            }
        };
        nodes.turn_to(node);
    }

    fn write_data(&mut self, data: &[u8]) {
        self.payloads.number(
            u32::try_from(data.len()).expect("the data of a packed script stays under 4 GiB"),
        );
        let last_data = self.nodes.last_data();
        for (at, &byte) in data.iter().enumerate() {
            match byte == guess_byte(last_data, &data[..at]) {
                true => self.payloads.put(1, 1),
                false => self.payloads.put(u64::from(byte) << 1, 9),
            }
        }
        self.nodes.remember_data(data);
    }

    /// Hands over the scripts so far. [`PackedScripts::shares`] will add up the sections whose keys have the same
    /// `group`: a size for each could take as much room as the sections.
    pub fn finish(mut self, group: impl Fn(u64) -> u64) -> PackedScripts {
        self.turns.number(self.straight);
        let mut groups = std::collections::BTreeMap::<u64, usize>::new();
        for (node, bits) in self.shares {
            let key = section_key(self.nodes.list[node as usize].name.at);
            *groups.entry(group(key)).or_default() += bits;
        }
        PackedScripts {
            turns: self.turns.finish(),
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
        // A hash table has a byte and a slot for each entry, and an eighth of them to spare.
        fn table<K, V>(map: &AHashMap<K, V>) -> usize {
            map.capacity() * (size_of::<(K, V)>() + 1) * 8 / 7
        }
        let nodes = self.nodes.list.capacity() * size_of::<Node>() + table(&self.by_name);
        let data = table(&self.nodes.data) + self.nodes.data_bytes;
        nodes
            + data
            + self.recent.heap_bytes()
            + table(&self.shares)
            + self.turns.heap_bytes()
            + self.payloads.heap_bytes()
    }
}

impl PackedScripts {
    /// The scripts, in order.
    pub fn unpack(&self) -> impl Iterator<Item = Script> {
        let mut turns = Reader::new(&self.turns);
        let mut unpacker = Unpacker {
            nodes: Nodes::default(),
            recent: Recent::default(),
            straight: turns.number(),
            turns,
            payloads: Reader::new(&self.payloads),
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
        size_of_val(&*self.turns) + size_of_val(&*self.payloads) + size_of_val(&*self.shares)
    }
}

/// Reads what a [`ScriptPacker`] wrote.
struct Unpacker<'a> {
    nodes: Nodes,
    recent: Recent,
    turns: Reader<'a>,
    /// How many tokens come as expected before the next turn.
    straight: u32,
    payloads: Reader<'a>,
    out: TokenWriter,
}

impl Unpacker<'_> {
    fn script(&mut self) -> Script {
        loop {
            if self.straight > 0 {
                self.straight -= 1;
                self.nodes.current = self.nodes.current().followers[0];
            } else {
                self.read_turn();
            }
            let Node {
                name: Name { kind, at, .. },
                word,
                ..
            } = self.nodes.current();
            match (*kind, *at) {
                (Kind::Word, at) => self
                    .out
                    .word(at, word.read(&mut self.payloads, &mut self.recent)),
                (Kind::Data, at) => self.read_data(at),
                (Kind::Section, at) => self.out.push(Token::Section(section_key(at))),
                (Kind::Open, at) => self.out.push(Token::Open(at)),
                (Kind::Close, _) => self.out.push(Token::Close),
                (Kind::End, _) => {
                    self.recent.end_script();
                    return Script(self.out.finish());
                }
            }
        }
    }

    fn read_turn(&mut self) {
        let Self { nodes, turns, .. } = self;
        let is_earlier_follower = turns.take(1) == 1;
        let node = if is_earlier_follower {
            nodes.current().followers[1]
        } else if turns.take(1) == 1 {
            turns.take(width(nodes.list.len() as u32)) as u32
        } else {
            let kind = KINDS[turns.take(KIND_BITS) as usize];
            let at = At {
                item: turns.bare(),
                place: turns.bare(),
            };
            nodes.add(Name {
                parent: END,
                kind,
                at,
            })
        };
        nodes.turn_to(node);
        self.straight = turns.number();
    }

    fn read_data(&mut self, at: At) {
        let (len, last_data) = (self.payloads.number() as usize, self.nodes.last_data());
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
