//! What a value can get wrong though it has the right shape.

use std::collections::{HashMap, HashSet};

use hecs_rewind_format::values::{Content, Shape, Tree};

/// Whether a map within the value has one key twice. A load would keep only one of the two entries.
pub fn repeats_a_key(places: &[Vec<Shape>], place: u32, tree: &Tree) -> bool {
    let Content::Parts(children) = &tree.content else {
        return false;
    };
    let within = |(place, child): (u32, &Tree)| repeats_a_key(places, place, child);
    match places[place as usize][tree.shape as usize] {
        Shape::Map(keys, values) => {
            // The children are keys and values in turn.
            let mut seen = HashSet::new();
            !children
                .iter()
                .step_by(2)
                .all(|key| seen.insert(key.hash()))
                || [keys, values].into_iter().cycle().zip(children).any(within)
        }
        Shape::Tuple(first, len) => (first..first + len).zip(children).any(within),
        Shape::Struct(mut place) => {
            // Each field names the place of the next.
            for field in children {
                if let Shape::Field(_, _, next) = places[place as usize][field.shape as usize] {
                    if repeats_a_key(places, place, field) {
                        return true;
                    }
                    place = next;
                }
            }
            false
        }
        Shape::Some(inner)
        | Shape::Newtype(inner)
        | Shape::Seq(inner)
        | Shape::Variant(_, inner)
        | Shape::Shared(inner, _)
        | Shape::Field(_, inner, _) => children.iter().any(|child| within((inner, child))),
        _ => false,
    }
}

/// Finds one of the `changed` rows from which the parents lead into a circle. `rows` is the library's column of
/// parents, and `owners` has the object of each row.
pub fn row_in_parent_circle(owners: &[u32], rows: &[Tree], changed: &[usize]) -> Option<usize> {
    let links = owners
        .iter()
        .zip(rows)
        .filter_map(|(child, row)| match row.content {
            Content::Reference(parent) => Some((*child, parent)),
            _ => None,
        });
    let parents: HashMap<u32, u32> = links.collect();
    // Each walk upwards marks its objects with its row, and stops at the first that is marked. Its own mark means a circle.
    // Another's means that the rest of the way has been found good.
    let mut reached_from = HashMap::new();
    changed.iter().copied().find(|&row| {
        let mut upwards =
            std::iter::successors(Some(owners[row]), |child| parents.get(child).copied());
        upwards.find_map(|object| reached_from.insert(object, row)) == Some(row)
    })
}
