//! Changes the shapes of a column, mostly so that they stay a tree.

use fastrand::Rng;
use hecs_rewind_format::index::Encoding;
use hecs_rewind_format::values::Shape::{self, *};
use hecs_rewind_format::values::Shapes;

use super::{Error, list, number, text};

/// The places are private, but they are all that the archive holds.
pub fn places_of(shapes: &Shapes) -> Vec<Vec<Shape>> {
    rkyv::from_bytes::<_, Error>(&rkyv::to_bytes::<Error>(shapes).unwrap()).unwrap()
}

pub fn change(encoding: &mut Encoding, random: &mut Rng) {
    let is_raw = encoding.is_raw() ^ (random.u8(..16) == 0);
    let (Encoding::Shaped(shapes) | Encoding::Raw(shapes)) = &*encoding;
    let mut places = places_of(shapes);
    let (at, next) = (random.usize(..places.len().max(1)), places.len() as u32);
    let place = if random.u8(..16) == 0 {
        number(places.len(), random)
    } else {
        next
    };
    let (mut added, mut name) = (vec![vec![leaf(random)], vec![End]], "id".to_owned());
    text(&mut name, random);
    let shape = match random.u8(..16) {
        0 => Some(place),
        1 => Newtype(place),
        2 => Seq(place),
        3 => Map(place, next + 1),
        4 => Tuple(place, number(3, random)),
        5 => Variant(name, place),
        6 => UnitVariant(name),
        7 => Struct(next + 1),
        8 => Field(name, place, next + 1),
        9 => Shared(place, next + 1),
        _ => leaf(random),
    };
    if matches!(shape, Shared(..)) {
        added[1] = vec![Stored(
            (0..random.usize(..24)).map(|_| random.u8(..4)).collect(),
        )];
    }
    if matches!(shape, Map(..) | Tuple(..)) {
        added[1] = vec![leaf(random)];
    }
    let is_leaf = !matches!(
        shape,
        Some(_)
            | Newtype(_)
            | Seq(_)
            | Map(..)
            | Tuple(..)
            | Variant(..)
            | Struct(_)
            | Field(..)
            | Shared(..)
    );
    places.extend(added.into_iter().filter(|_| !is_leaf));
    if let Option::Some(shapes) = places.get_mut(at) {
        list(shapes, Unit, random, |old, random| match old {
            Field(name, ..) | Variant(name, _) | UnitVariant(name) if random.bool() => {
                text(name, random)
            }
            Some(inner) | Newtype(inner) | Seq(inner) | Tuple(inner, 1) if random.bool() => {
                *old = random
                    .choice([Some(*inner), Newtype(*inner), Seq(*inner), Tuple(*inner, 1)])
                    .unwrap();
            }
            _ => *old = shape,
        });
    }
    let shapes = of(places);
    *encoding = if is_raw {
        Encoding::Raw(shapes)
    } else {
        Encoding::Shaped(shapes)
    };
}

pub fn of(places: Vec<Vec<Shape>>) -> Shapes {
    rkyv::from_bytes::<_, Error>(&rkyv::to_bytes::<Error>(&places).unwrap()).unwrap()
}

fn leaf(random: &mut Rng) -> Shape {
    let numbers = [I8, I16, I32, I64, I128, U8, U16, U32, U64, U128, F32, F64];
    let others = [Bool, Char, Str, Bytes, Reference, Unit, None, End, Absent];
    if random.bool() {
        random.choice(numbers)
    } else {
        random.choice(others)
    }
    .unwrap()
}
