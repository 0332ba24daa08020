use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};

use hecs_rewind::Rewind;

#[derive(Clone, Rewind)]
struct Locked(Arc<Mutex<u32>>);

#[derive(Clone, Rewind)]
struct Counted(Vec<Arc<AtomicU32>>);

type Shared = Arc<Mutex<u32>>;

#[derive(Clone, Rewind)]
struct Aliased(Shared);

#[derive(Clone, Rewind)]
struct Nested(Option<Shared>);

#[derive(serde::Serialize, serde::Deserialize)]
struct Inner(Mutex<u32>);

#[derive(Clone, Rewind)]
struct Wrapped(Arc<Inner>);

fn main() {}
