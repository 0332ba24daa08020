//! Lists the placed objects that a save knows of, living and destroyed. Each is a *claim* to a slot of today's level.

use std::sync::Arc;

use hecs_rewind_format::index::Kind;
use hecs_rewind_format::{Path, PathKey};

use super::paths::SavedPaths;
use crate::Error;
use crate::save::columns::SavedColumns;

/// A placed object that the save or its run knows of.
pub(super) struct Claim {
    pub claimant: Claimant,
    /// The object of today's level that it is, once pairing has found one.
    pub slot: Option<u32>,
}

/// What a claim can be recognised by besides its path.
#[derive(Clone, Default)]
pub(super) struct MatchHints<'a> {
    pub key: Option<Arc<str>>,
    /// Under today's name.
    pub prefab: Option<&'a str>,
}

/// All claims. Most have no hints, so those are kept in a list of their own.
pub(super) struct Claims<'a> {
    pub all: Vec<Claim>,
    /// For the claims that have any, by ascending position in `all`.
    pub hints: Vec<(usize, MatchHints<'a>)>,
}

impl<'a> Claims<'a> {
    /// A claim for each placed object of the save, and then for each destroyed one. None has a slot yet.
    pub fn list(saved: &'a SavedColumns<'a>) -> Result<Self, Error> {
        let index = saved.input.archive.index();
        let mut keys = saved.keys()?;
        let prefabs = saved.prefab_names();
        let mut claims = Self {
            all: Vec::with_capacity(index.kinds.len() + index.destroyed.len()),
            hints: Vec::new(),
        };
        // The origins ascend by object, so they are read in step.
        let mut origins = index.origins.iter().peekable();
        for (object, kind) in (0..).zip(index.kinds.iter()) {
            let origin = origins.next_if(|origin| origin.object == object);
            if *kind != Kind::Placed {
                continue;
            }
            if origin.is_none() && keys.is_empty() {
                // The common case has no hints to look up.
                claims.all.push(Claim {
                    claimant: Claimant::Object(object),
                    slot: None,
                });
            } else {
                let instance =
                    origin.map(|origin| &index.instances[origin.instance.to_native() as usize]);
                let key = keys.remove(&object);
                let prefab = instance.map(|instance| prefabs[instance.column.to_native() as usize]);
                claims.push(Claimant::Object(object), MatchHints { key, prefab });
            }
        }
        for destroyed in index.destroyed.iter() {
            let key = destroyed.key.as_deref().map(Arc::from);
            let prefab = destroyed
                .prefab
                .as_deref()
                .map(|name| saved.prefab_now(name));
            claims.push(
                Claimant::Destroyed(destroyed.path.to_native()),
                MatchHints { key, prefab },
            );
        }
        Ok(claims)
    }

    pub fn push(&mut self, claimant: Claimant, hints: MatchHints<'a>) {
        if hints.key.is_some() || hints.prefab.is_some() {
            self.hints.push((self.all.len(), hints));
        }
        self.all.push(Claim {
            claimant,
            slot: None,
        });
    }

    /// The hints of the claim at this position in `all`.
    pub fn hints(&self, claim: usize) -> MatchHints<'a> {
        let at = self.hints.binary_search_by_key(&claim, |(claim, _)| *claim);
        at.map(|at| self.hints[at].1.clone()).unwrap_or_default()
    }
}

/// What a claim stands for.
#[derive(Clone, Copy)]
pub(super) enum Claimant {
    /// A living object of the save, by its number.
    Object(u32),
    /// A destroyed object, by the number of its shared path.
    Destroyed(u32),
    /// An object that the save says nothing of and another part of the run does, by the number of its shared path.
    Absent(u32),
}

impl Claim {
    /// Its path after the moves so far.
    pub fn path(&self, paths: &SavedPaths<'_>) -> Path {
        match self.claimant {
            Claimant::Object(object) => paths.object(object),
            Claimant::Destroyed(path) | Claimant::Absent(path) => {
                paths.shared(path).expect("the archive was checked").clone()
            }
        }
    }

    #[inline]
    pub fn path_key(&self, paths: &SavedPaths<'_>) -> PathKey {
        if let Claimant::Object(object) = self.claimant {
            paths.key(object)
        } else {
            self.path(paths).key()
        }
    }
}
