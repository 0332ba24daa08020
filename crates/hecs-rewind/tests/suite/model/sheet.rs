//! A component that nests every kind of ordinary type, and random changes to it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use hecs_rewind::Rewind;
use hecs_rewind::hints::Tracked;
use serde::{Deserialize, Serialize};

use crate::common::Position;

/// Two worlds that make the same changes must get the same order.
type Fixed = BuildHasherDefault<DefaultHasher>;

#[derive(Clone, Debug, Default, Serialize, Deserialize, Rewind)]
pub enum Plan {
    #[default]
    Rest,
    Walk {
        speed: f32,
        goal: Option<(i16, bool)>,
    },
    Then(Box<Plan>, Box<Plan>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Rewind)]
pub struct Item {
    count: u8,
    name: Tracked<String>,
    plan: Plan,
}

/// As another crate's type would be.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OnlySerde(Vec<u16>);

#[derive(Clone, Debug, Default, Serialize, Deserialize, Rewind)]
pub struct Sheet {
    timer: f32,
    wide: (f64, i128, isize, char, Duration, Option<NonZero<i16>>),
    plan: Plan,
    outcome: Option<Result<Item, Box<str>>>,
    few: [Option<u8>; 3],
    many: [(bool, i8); 20],
    matrix: [[f32; 5]; 4],
    aim: glam::Vec3,
    items: Tracked<Vec<Item>>,
    flags: Vec<bool>,
    bytes: Vec<u8>,
    grid: Vec<Vec<u16>>,
    boxed: Box<[i32]>,
    trail: VecDeque<Position>,
    orders: VecDeque<Plan>,
    chain: LinkedList<u8>,
    diary: String,
    motto: Cow<'static, str>,
    ranks: Tracked<BTreeMap<String, Item>>,
    visited: BTreeSet<(u8, bool)>,
    shared: Arc<Item>,
    foreign: Tracked<Vec<OnlySerde>>,
    /// A load gives these the same content, but maybe in another order.
    unordered: Unordered,
}

#[derive(Clone, Default, Serialize, Deserialize, Rewind)]
pub struct Unordered {
    stock: HashMap<u8, Item, Fixed>,
    tags: HashSet<u8, Fixed>,
    alarms: BinaryHeap<u8>,
}

impl std::fmt::Debug for Unordered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (stock, tags) = (
            BTreeMap::from_iter(&self.stock),
            BTreeSet::from_iter(&self.tags),
        );
        (stock, tags, self.alarms.clone().into_sorted_vec()).fmt(f)
    }
}

fn text(random: &mut Rng) -> String {
    (0..random.usize(..6))
        .map(|_| ['a', 'b', 'é', 'è', '語', '🦀'][random.usize(..6)])
        .collect()
}

impl Plan {
    fn random(random: &mut Rng) -> Self {
        match random.u8(..5) {
            0 => Self::Rest,
            1 => Self::Then(
                Box::new(Self::random(random)),
                Box::new(Self::random(random)),
            ),
            _ => Self::Walk {
                speed: random.f32(),
                goal: random.bool().then(|| (random.i16(..), true)),
            },
        }
    }

    fn change(&mut self, random: &mut Rng) {
        match (self, random.u8(..5)) {
            (Self::Walk { speed, .. }, 0) => *speed = -*speed,
            (
                Self::Walk {
                    goal: Some((goal, _)),
                    ..
                },
                1,
            ) => *goal ^= 0x101,
            (Self::Walk { goal, .. }, 2) => *goal = goal.xor(Some((1, false))),
            (Self::Then(first, _), 0 | 1) => first.change(random),
            (Self::Then(_, second), 2 | 3) => second.change(random),
            (plan, _) => *plan = Self::random(random),
        }
    }
}

impl Item {
    fn random(random: &mut Rng) -> Self {
        Self {
            count: random.u8(..3),
            name: text(random).into(),
            plan: Plan::random(random),
        }
    }

    fn change(&mut self, random: &mut Rng) {
        match random.u8(..3) {
            0 => self.count ^= 1,
            1 => *self.name = text(random),
            _ => self.plan.change(random),
        }
    }
}

/// One of the things that games do to lists.
pub fn change_list<T>(
    list: &mut Vec<T>,
    random: &mut Rng,
    new: fn(&mut Rng) -> T,
    change: fn(&mut T, &mut Rng),
) {
    let at = random.usize(..=list.len());
    match random.u8(..16) {
        0 | 1 => list.push(new(random)),
        2 => list.insert(at, new(random)),
        3 if list.len() < 40 => list.extend((0..random.usize(..30)).map(|_| new(random))),
        4 => list.truncate(at),
        5 => list.retain(|_| random.u8(..12) != 0),
        6 => list.reverse(),
        7 => list.rotate_left(at),
        8 => list.iter_mut().for_each(|element| change(element, random)),
        9 | 10 if !list.is_empty() => {
            list.remove(0);
            list.push(new(random));
        }
        _ => list
            .iter_mut()
            .skip(at)
            .take(1)
            .for_each(|element| change(element, random)),
    }
}

fn change_as_list<T, L>(list: &mut L, random: &mut Rng, new: fn(&mut Rng) -> T)
where
    L: Default + IntoIterator<Item = T> + FromIterator<T>,
{
    let mut elements = Vec::from_iter(std::mem::take(list));
    change_list(&mut elements, random, new, |_, _| {});
    if let Some(element) = elements.get_mut(random.usize(..8)) {
        *element = new(random);
    }
    *list = elements.into_iter().collect();
}

impl Sheet {
    pub fn random(random: &mut Rng) -> Self {
        let mut sheet = Self::default();
        (0..12).for_each(|_| sheet.change(random));
        sheet
    }

    pub fn tick(&mut self) {
        self.timer = (self.timer + 0.3) % 7.0;
    }

    /// The order of its hashed collections and its heap, which a seek must restore too.
    pub fn order(&self) -> impl std::fmt::Debug {
        (
            &self.unordered.stock,
            &self.unordered.tags,
            &self.unordered.alarms,
        )
    }

    pub fn change(&mut self, random: &mut Rng) {
        let (
            small,
            Unordered {
                stock,
                tags,
                alarms,
            },
        ) = (random.u8(..20), &mut self.unordered);
        match random.u8(..29) {
            0 => {
                let (time, id) = (
                    Duration::from_nanos(random.u64(..)),
                    NonZero::new(random.i16(-2..2)),
                );
                self.wide = (
                    random.f64(),
                    random.i128(..),
                    random.isize(..),
                    random.char(..),
                    time,
                    id,
                );
            }
            1 => self.plan.change(random),
            2 => match &mut self.outcome {
                Some(Ok(item)) if random.bool() => item.change(random),
                other => {
                    *other = [
                        None,
                        Some(Ok(Item::random(random))),
                        Some(Err(text(random).into())),
                    ][random.usize(..3)]
                    .clone()
                }
            },
            3 => self.few[random.usize(..3)] = random.bool().then_some(small),
            4 => self.many[usize::from(small)] = (random.bool(), random.i8(..)),
            5 => self.matrix[random.usize(..4)][random.usize(..5)] += 1.5,
            6 => self.aim.y -= 0.1,
            7 | 8 => change_list(&mut self.items, random, Item::random, Item::change),
            9 => change_list(&mut self.flags, random, Rng::bool, |flag, _| *flag ^= true),
            10 => change_list(
                &mut self.bytes,
                random,
                |random| random.u8(..3),
                |byte, _| *byte ^= 1,
            ),
            11 => change_list(
                &mut self.grid,
                random,
                |_| Vec::new(),
                |row, random| {
                    change_list(row, random, |random| random.u16(..), |cell, _| *cell ^= 9);
                },
            ),
            12 => change_as_list(&mut self.boxed, random, |random| random.i32(..)),
            // A queue that turns comes to lie in two parts.
            13 | 14 => {
                self.trail.push_front(Position {
                    x: random.f32(),
                    y: 0.0,
                });
                self.trail.truncate(12);
                self.trail
                    .iter_mut()
                    .skip(small.into())
                    .for_each(|point| point.y += 1.0);
            }
            15 | 16 => {
                self.orders.push_back(Plan::random(random));
                self.orders.drain(..self.orders.len().saturating_sub(7));
                self.orders
                    .iter_mut()
                    .skip(small.into())
                    .take(2)
                    .for_each(|plan| plan.change(random));
            }
            17 => change_as_list(&mut self.chain, random, |random| random.u8(..)),
            18 => change_as_list_of_chars(&mut self.diary, random),
            19 => {
                self.motto = if random.bool() {
                    "borrowed".into()
                } else {
                    text(random).into()
                }
            }
            20 => self
                .ranks
                .entry(small.to_string())
                .or_default()
                .change(random),
            21 => {
                self.ranks.retain(|_, _| random.u8(..4) != 0);
                self.ranks
                    .values_mut()
                    .take(2)
                    .for_each(|item| item.change(random));
            }
            22 => _ = self.visited.remove(&(small, true)) || self.visited.insert((small, true)),
            23 => Arc::make_mut(&mut self.shared).change(random),
            24 => change_list(
                &mut self.foreign,
                random,
                |_| OnlySerde::default(),
                |it, random| it.0.push(random.u16(..)),
            ),
            25 => stock.entry(small % 6).or_default().change(random),
            26 => _ = stock.remove(&small),
            27 => _ = tags.remove(&small) || tags.insert(small),
            _ if small < 6 => _ = alarms.pop(),
            _ => alarms.push(small),
        }
    }
}

fn change_as_list_of_chars(diary: &mut String, random: &mut Rng) {
    let mut letters: Vec<char> = diary.chars().collect();
    let letter = |random: &mut Rng| text(random).pop().unwrap_or(' ');
    change_list(&mut letters, random, letter, |letter, _| {
        *letter = if *letter == 'é' { 'è' } else { 'é' }
    });
    *diary = letters.into_iter().collect();
}
