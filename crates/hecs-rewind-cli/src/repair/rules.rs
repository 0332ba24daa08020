//! What a value can get wrong though it has the right shape.

use std::collections::{HashMap, HashSet};

use hecs_rewind_format::values::{Content, Shape, Tree};

/// Whether a map within the value has one key twice, of which a load would keep one.
pub fn repeats_a_key(places: &[Vec<Shape>], place: u32, tree: &Tree) -> bool {
    let Content::Parts(parts) = &tree.content else {
        return false;
    };
    let within = |(place, part): (u32, &Tree)| repeats_a_key(places, place, part);
    match places[place as usize][tree.shape as usize] {
        Shape::Map(keys, values) => {
            let mut seen = HashSet::new();
            !parts.iter().step_by(2).all(|key| seen.insert(key.hash()))
                || [keys, values].into_iter().cycle().zip(parts).any(within)
        }
        Shape::Tuple(first, _) => (first..).zip(parts).any(within),
        Shape::Struct(mut place) => {
            parts
                .iter()
                .any(|field| match places[place as usize][field.shape as usize] {
                    Shape::Field(_, _, next) => {
                        within((std::mem::replace(&mut place, next), field))
                    }
                    _ => false,
                })
        }
        Shape::Some(inner)
        | Shape::Newtype(inner)
        | Shape::Seq(inner)
        | Shape::Variant(_, inner)
        | Shape::Shared(inner, _)
        | Shape::Field(_, inner, _) => parts.iter().any(|part| within((inner, part))),
        _ => false,
    }
}

/// One of the `changed` rows of the library's column of parents, if that leads into a circle.
pub fn row_below_itself(owners: &[u32], rows: &[Tree], changed: &[usize]) -> Option<usize> {
    let links = owners
        .iter()
        .zip(rows)
        .filter_map(|(child, row)| match row.content {
            Content::Reference(parent) => Some((*child, parent)),
            _ => None,
        });
    let (parents, mut reached_from): (HashMap<u32, u32>, _) = (links.collect(), HashMap::new());
    changed.iter().copied().find(|&row| {
        let mut upwards = std::iter::successors(Some(owners[row]), |it| parents.get(it).copied());
        upwards.find_map(|object| reached_from.insert(object, row)) == Some(row)
    })
}
