//! Works out which handles keep their meaning from the current frame to the one that is being recorded.

use ahash::AHashMap;
use hecs_rewind_format::PathKey;

use super::ring::Transition;
use crate::registry::ROOT;
use crate::snapshot::Snapshot;

/// What has happened to the world since the current frame, as far as it decides what its handles mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Continuity {
    /// Ordinary play, in which each handle keeps its meaning.
    Play,
    /// A clear, after which no entity is the same.
    Clear,
    /// A load, after which only an object with the same handle and the same path is the same.
    Load,
}

/// By handle: each entity that a load can recognise, with its path. The root and timeless entities need no path.
pub(super) type PathsByHandle = AHashMap<u64, Option<PathKey>>;

fn paths_by_handle(snapshot: &Snapshot) -> PathsByHandle {
    let mut paths = PathsByHandle::default();
    for table in snapshot.ordered() {
        let handles = table.handles.iter().copied();
        match table.identities() {
            Some(identities) => {
                let keys = identities.iter().map(|identity| Some(identity.path.key()));
                paths.extend(handles.zip(keys));
            }
            None if table.layout.timeless || table.column(ROOT).is_some() => {
                paths.extend(handles.map(|handle| (handle, None)));
            }
            // With no path, nothing shows that the entity after the load is the one from before it.
            None => {}
        }
    }
    paths
}

impl Continuity {
    /// What [`transition`](Self::transition) needs of the earlier frame, which is something only for a load. Call it
    /// before the snapshot is brought up to the world.
    pub(super) fn paths_before(self, snapshot: &Snapshot) -> Option<PathsByHandle> {
        (self == Self::Load).then(|| paths_by_handle(snapshot))
    }

    /// Tells the ring how the frame in `after` follows from the earlier one.
    pub(super) fn transition(self, before: Option<PathsByHandle>, after: &Snapshot) -> Transition {
        match before {
            Some(before) => {
                let same = paths_by_handle(after)
                    .into_iter()
                    .filter(|(handle, path)| before.get(handle) == Some(path));
                Transition::Loaded(same.map(|(handle, _)| handle).collect())
            }
            None if self == Self::Clear => Transition::Cleared,
            None => Transition::Same,
        }
    }
}
