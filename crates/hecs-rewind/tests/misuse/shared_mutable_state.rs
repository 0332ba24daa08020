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

fn main() {}
